import json

import pytest

from hushtab.cli.main import run
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.ledger import Ledger


def test_init_then_show(tmp_path, capsys, monkeypatch):
    path = str(tmp_path / "ledger")
    assert run(["budget", "init", path, "--epsilon", "3"]) == 0
    assert "protects each row, under add-remove" in capsys.readouterr().out
    Ledger(path).charge(Guarantee.request(epsilon=1), "tabpate")

    assert run(["budget", "show", path, "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert shown["cap"] == pytest.approx({"epsilon": 3, "delta": 2e-5, "mu": 0.719117, "extra_delta": 1e-5})
    assert shown["spent"] == pytest.approx({"epsilon": 1, "delta": 1e-5, "mu": 0.268051, "extra_delta": 0})
    assert [entry["method"] for entry in shown["entries"]] == ["tabpate"]

    monkeypatch.setenv("HUSHTAB_LEDGER", path)
    assert run(["budget", "show"]) == 0
    assert "tabpate" in capsys.readouterr().out


def test_exit_codes(tmp_path):
    path = tmp_path / "ledger"
    assert run(["budget", "show", str(path)]) == 2
    assert run(["budget", "init", str(path)]) == 2
    path.write_text("not a ledger")
    assert run(["budget", "init", str(path), "--epsilon", "1"]) == 2
    assert run(["budget", "show", str(path)]) == 3
