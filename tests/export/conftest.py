import pytest

from support.engines import Engines


@pytest.fixture(scope="module")
def engines():
    with Engines() as started:
        yield started
