"""Every example in a docstring runs, and prints what it says."""

import doctest
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import hushtab
from support.seeded import seeded_secrets

SOURCE = Path(hushtab.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in SOURCE.rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


def skip_if_an_extra_is_absent(error):
    """Only in an install without PyTorch. Beside the `dev` extra, a failed import is a fault."""
    if not find_spec("torch") and isinstance(error, ModuleNotFoundError | pytest.skip.Exception):
        pytest.skip("it needs an extra")


class Runner(doctest.DocTestRunner):
    def report_unexpected_exception(self, out, test, example, exc_info):
        skip_if_an_extra_is_absent(exc_info[1])
        super().report_unexpected_exception(out, test, example, exc_info)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_run(name, tmp_path, monkeypatch):
    try:
        module = import_module(name)
    except ModuleNotFoundError as error:
        skip_if_an_extra_is_absent(error)
        raise
    runner = Runner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for docstring in doctest.DocTestFinder().find(module):
        (tmp_path / docstring.name).mkdir()
        monkeypatch.chdir(tmp_path / docstring.name)  # examples may write files
        with seeded_secrets():
            runner.run(docstring)
    assert runner.tries
    assert not runner.failures
