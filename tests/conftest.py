import os
from importlib.util import find_spec

# Before NumPy loads: test processes run side by side, and small matrices gain nothing from threads.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.pop("HUSHTAB_LEDGER", None)

import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

TIME_LIMIT = pytest.StashKey()


def pytest_timeout_set_timer(item, settings):
    item.stash[TIME_LIMIT] = settings


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    """Restarts the time limit, which pytest-timeout drops when a test fails: teardown can hang too."""
    if TIME_LIMIT in item.stash:
        item.ihook.pytest_timeout_cancel_timer(item=item)
        item.ihook.pytest_timeout_set_timer(item=item, settings=item.stash[TIME_LIMIT])


@pytest.fixture(autouse=not find_spec("torch"))
def skip_when_an_extra_is_needed(monkeypatch):
    """In a plain install, a test ends as skipped at the point where hushtab would ask for an extra."""
    monkeypatch.setattr("hushtab.errors.import_module", pytest.importorskip)
