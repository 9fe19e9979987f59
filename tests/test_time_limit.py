"""No test can stall the suite, wherever it hangs."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HANGING_TESTS = """
import time
import pytest

@pytest.fixture(scope="module")
def hangs_in_setup():
    time.sleep(1000)

@pytest.fixture
def hangs_in_teardown():
    yield
    time.sleep(1000)

def test_setup(hangs_in_setup):
    pass

def test_body_and_then_teardown(hangs_in_teardown):
    time.sleep(1000)
"""


def test_the_project_sets_a_time_limit(pytestconfig):
    assert float(pytestconfig.getini("timeout")) > 0


@pytest.mark.skipif(sys.platform == "win32", reason="without SIGALRM, the first hang ends the process")
def test_a_hang_in_setup_body_or_teardown_fails_under_xdist(tmp_path):
    pytest.importorskip("xdist")
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_hangs.py").write_text(HANGING_TESTS)
    command = [sys.executable, "-m", "pytest", "-n", "1", "--timeout", "1"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert "1 failed, 2 errors" in run.stdout
