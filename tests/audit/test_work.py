import os
import stat

import joblib
import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from hushtab.audit import audit_estimator
from hushtab.audit.work import Job, discard_checkpoints, run_jobs
from hushtab.cluster import joblib_on
from support.audits import encoded_rows, quick
from support.cluster import local_cluster

ROWS = encoded_rows(100)


@pytest.fixture
def fits(monkeypatch):
    """Counts the fits, and interrupts the one numbered `stop_at`."""
    state, fit = {"count": 0, "stop_at": None}, GaussianNB.fit

    def counted(self, x, y):
        state["count"] += 1
        if state["count"] == state["stop_at"]:
            raise KeyboardInterrupt
        return fit(self, x, y)

    monkeypatch.setattr(GaussianNB, "fit", counted)
    return state


def aucs(x=ROWS.x, smoothing=1e-9, **plan):
    report = audit_estimator(GaussianNB(var_smoothing=smoothing), x, ROWS.y, quick(**plan)).report
    return {name: figures["auc"] for name, figures in report["attacks"].items()}


def test_an_interrupted_audit_resumes_to_the_same_result(fits, tmp_path):
    whole, folder = aucs(), tmp_path / "work"
    fits.update(count=0, stop_at=5)
    with pytest.raises(KeyboardInterrupt):
        aucs(checkpoints=folder)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    next(folder.iterdir()).write_bytes(b"PK\x03\x04 damaged")
    fits.update(count=0, stop_at=None)
    assert aucs(checkpoints=folder) == whole
    assert fits["count"] == 7 - 3


@pytest.mark.parametrize("change", [{"x": ROWS.x + np.eye(100, 9)}, {"smoothing": 0.1}, {"seed": 1}])
def test_checkpoints_of_another_audit_are_not_used(change, fits, tmp_path):
    aucs(checkpoints=tmp_path)
    aucs(checkpoints=tmp_path, **change)
    assert fits["count"] == 14


def test_discarding_leaves_other_files(tmp_path):
    aucs(checkpoints=tmp_path)
    (tmp_path / "mine.npz").touch()
    discard_checkpoints(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.npz"]


def test_a_model_on_a_cluster_does_not_spread_its_own_work_over_it():
    job = Job(lambda: {"backend": type(joblib.parallel.get_active_backend()[0]).__name__}, ())
    with joblib_on(local_cluster().scheduler_address):
        assert run_jobs([job], quick(), lambda: None) == [{"backend": "ThreadingBackend"}]


def test_workers_give_the_same_result_as_one_process():
    assert aucs(jobs=2) == aucs(jobs=1)
    results = run_jobs([Job(lambda: {"pid": os.getpid()}, ())] * 2, quick(jobs=2), lambda: None)
    assert os.getpid() not in [result["pid"] for result in results]
