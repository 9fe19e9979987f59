"""A program or a script written for a released version keeps working. Additions are allowed.

version-0.1.0.json was recorded from that version by support/surface.py. Never edit it to pass a test.
"""

import json
import pkgutil
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression

import hushtab
from support import surface
from support.surface import SCHEMA, broken_calls, broken_command_lines, lost_keys, visits

RELEASED = json.loads(Path(__file__).with_name("version-0.1.0.json").read_text(encoding="utf-8"))
# Defaults that depend on other flags. They are checked by running the commands.
FILLED_IN = {
    "hushtab audit": ["--references", "--epsilon"],
    "hushtab study": ["--references", "--epsilon", "--model"],
}
FEATURES = list(SCHEMA["columns"])


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_each_documented_name_imports_and_takes_the_same_arguments(name):
    today = surface.signature_of(pkgutil.resolve_name(name))
    if name == "hushtab.audit:AuditPlan":  # it fills in its epsilon unless it is given mu
        today = today.replace("epsilon=None", f"epsilon={pkgutil.resolve_name(name)().epsilon}")
    assert not broken_calls(RELEASED["signatures"][name], today)


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_each_command_takes_the_same_flags(command):
    today = surface.commands()[command]
    for flag in FILLED_IN.get(command, ()):
        today[flag]["default"] = RELEASED["commands"][command][flag]["default"]
    assert not broken_command_lines(RELEASED["commands"][command], today)


@pytest.mark.parametrize(("line", "written"), [("audit", "report"), ("study columns --columns 1", "study")])
def test_the_default_number_of_references_is_the_same(line, written, tmp_path):
    files, command = surface.write_inputs(tmp_path), f"hushtab {line.split()[0]}"
    flags = "{table} --schema {schema} -o {out} --model leaky-control --attacks rmia --rows 60 --jobs 1"
    assert surface.run(f"{line} {flags}", files).code == 0
    protocol = json.loads((files["out"] / f"{written}.json").read_text(encoding="utf-8"))["protocol"]
    assert protocol["references"] == RELEASED["commands"][command]["--references"]["default"]


def test_the_default_epsilon_and_a_studys_default_model_are_the_same(tmp_path):
    files, flags = surface.write_inputs(tmp_path), "{table} --schema {schema} -o {out} --rows 60 --jobs 1"
    quick = f"{flags} --attacks rmia --repeats 1 --references 1"
    assert surface.run(f"audit {quick} --model leaky-control", files).code == 0
    assert json.loads((files["out"] / "report.json").read_text(encoding="utf-8"))["bound"]["epsilon"] == 1
    assert surface.run(f"study columns --columns 1 {quick}", files).code == 0
    assert json.loads((files["out"] / "study.json").read_text(encoding="utf-8"))["model"] == "icl"


@pytest.mark.parametrize("flag", RELEASED["named choices"])
def test_each_model_attack_defence_and_preset_keeps_its_name(flag, tmp_path):
    assert set(RELEASED["named choices"][flag]) <= set(surface.named_choices(flag, tmp_path))


@pytest.mark.parametrize("command", RELEASED["output keys"])
def test_each_output_keeps_its_keys(command, tmp_path):
    assert not lost_keys(RELEASED["output keys"][command], surface.output_keys(command, tmp_path))


def has(thing, attributes):
    """Raises AttributeError for one that is gone."""
    return len(attrgetter("__class__", *attributes.split())(thing)) > 1


def test_the_errors_keep_their_homes_and_base():
    assert {"PrivateClassifier", "Schema", "load", "InputError", "BudgetError"} <= set(hushtab.__all__)
    assert pkgutil.resolve_name("hushtab.errors:InputError") is hushtab.InputError
    assert issubclass(hushtab.InputError, ValueError)
    assert issubclass(hushtab.BudgetError, Exception)


def test_a_fitted_classifier_keeps_its_attributes(tmp_path):
    from hushtab.privacy.ledger import Ledger

    table, ledger = visits(), Ledger.create(tmp_path / "ledger", mu=1)
    model = hushtab.PrivateClassifier(mu=1, schema=SCHEMA, holdout=0.5, ledger=ledger)
    model.fit(table[FEATURES], table.outcome).save(tmp_path / "model.hush")
    assert ledger.statement()["remaining"]["epsilon"] == 0
    for each in (model, hushtab.load(tmp_path / "model.hush")):
        assert is_classifier(each)
        assert (list(each.classes_), list(each.feature_names_in_)) == (["no", "yes"], FEATURES)
        assert each.n_features_in_ == 3
        assert has(each.guarantee_, "epsilon delta mu extra_delta adjacency unit")
        assert has(each.holdout_score_, "auc.value auc.low auc.high log_loss.value loss_cap units confidence")
        assert has(each.holdout_score_.calibration[0], "label start end observed.value")
        assert has(each.schema_, "target classes version is_complete")
        assert has(each.schema_.columns["age"], "type min max")
        assert has(each.schema_.columns["ward"], "type values buckets")
        parts, base, effects = explanation = each.explain(table[:5])
        assert has(explanation, "parts base effects")
        assert (parts[0], (base + effects.sum(axis=1)).shape) == (("age",), (5, 2))


def test_an_audit_and_its_settings_keep_their_attributes(tmp_path):
    from hushtab import audit
    from hushtab.reports.audit import write_report

    plan, table = audit.AuditPlan(repeats=2, references=1, jobs=1, compare=False), visits(120)
    result = audit.audit_estimator(LogisticRegression(), table[["age"]], table.outcome, plan)
    write_report(result.report, str(tmp_path))
    assert result.report["verdict"]["finding"]
    assert has(plan, "attacks repeats references rows epsilon delta compare seed jobs checkpoints")
    assert has(audit.TargetedKAnonymity(), "k alpha threshold quantile")
    assert has(audit.AttentionDropout(), "rate layers")
    hardened = audit.HardenedClassifier(table, audit.NeighbourKAnonymity(k=5), target="outcome")
    assert list(hardened.classes_) == ["no", "yes"]


def test_a_backbone_keeps_its_interface():
    from hushtab.backbones import Tap, Trainable, load_backbone
    from hushtab.tables.layout import Layout, Levels, Range

    class Shapes(Tap, list):
        def weights(self, layer, rows, weights):
            self.append(weights.shape[2:])
            return weights

    backbone, x, shapes = load_backbone("icl"), np.array([[34, 0], [71, 2], [np.nan, 1]]), Shapes()
    predictor = backbone.condition(x, np.array([0, 1, 0]), Layout((Range(0, 120), Levels(3)), classes=2))
    assert predictor.probabilities(x[:2], shapes).shape == (2, 2)
    assert shapes[0] == (2, 3)
    assert isinstance(backbone, Trainable)
    assert has(backbone, "network logits")


def test_a_users_own_benchmark_method_gets_the_same_arguments(tmp_path, monkeypatch):
    (tmp_path / "own_method.py").write_text(
        "def fit(x, y, layout, guarantee):\n"
        "    assert (layout.columns[0].low, layout.columns[0].high, layout.classes) == (0, 120, 2)\n"
        "    assert layout.columns[2].count and x.shape == (len(y), 3)\n"
        "    assert guarantee.epsilon and guarantee.delta and guarantee.mu and guarantee.adjacency\n"
        "    return lambda rows: [[0.5, 0.5]] * len(rows)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    line = "bench {folder} -o {out} --methods own_method:fit --epsilons 1 --splits 1"
    assert surface.run(line, surface.write_inputs(tmp_path)).code == 0


FEW_VOTES = {"teachers": 5, "max_queries": 12, "max_answers": 10}


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("privtab", {"weights": None, "preprocessing": "located"}),
        ("privtab", {"preprocessing": "paper"}),
        ("tabpate", {"backbone": "icl", "weights": None, "queries": "joint", "alpha": 0.2, **FEW_VOTES}),
        ("tabpate", {"queries": "marginal", "teacher": LogisticRegression(), **FEW_VOTES}),
        ("tabpate", {"queries": "range", "alpha": 0, **FEW_VOTES}),
        ("tabpate", {"public_queries": visits(20).assign(age=50.5), **FEW_VOTES}),
    ],
)
def test_each_method_takes_the_same_options(method, options):
    model = hushtab.PrivateClassifier(mu=1, schema=SCHEMA, method=method, options=options).fit(visits(200))
    assert model.predict_proba(visits(3)).shape == (3, 2)


def test_query_time_keeps_count_of_its_answers():
    from hushtab.methods.tabpate.query_time import QueryTime

    panel = QueryTime(visits(200), hushtab.Schema(**SCHEMA), epsilon=1, max_answers=5, teachers=5)
    assert (len(panel.predict(visits(2))), panel.answers_left) == (2, 3)


@pytest.mark.parametrize(
    ("today", "fault"),
    [
        ("a, b=1, z=0, *, c=2, d=3", None),
        ("a=0, b=1, c=2, **more", None),
        ("a, *, c=2", "b is gone"),
        ("a, z=0, b=1, *, c=2", "b has moved"),
        ("a, *, b=1, c=2", "b is now keyword-only"),
        ("a, /, b=1, *, c=2", "a is now positional-only"),
        ("a, b=1, *, c=3", "c no longer defaults to 2"),
        ("a, b=1, *, c", "c no longer defaults to 2"),
        ("a, b=1, *, c=2, d", "d is new and required"),
    ],
)
def test_a_changed_signature_is_noticed(today, fault):
    assert broken_calls("a, b=1, *, c=2", today) == ([fault] if fault else [])


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"--new": {"type": "text", "default": None}}, None),
        ({"--method": {"type": "text", "default": "steered"}}, None),
        ({"-o": None}, "-o is gone"),
        ({"--delta": {"type": "number", "default": 1e-6}}, "--delta has another default"),
        ({"--mu": {"type": "number", "required": True}}, "--mu has another default"),
        ({"--mu": {"type": "integer", "default": None}}, "--mu has another type"),
        ({"--person": {"type": "text", "default": None, "choices": ["id"]}}, "--person takes fewer values"),
        ({"--new": {"type": "text", "required": True}}, "--new is new and required"),
    ],
)
def test_a_changed_flag_is_noticed(change, fault):
    released = RELEASED["commands"]["hushtab release"]
    assert broken_command_lines(released, released | change) == ([fault] if fault else [])


def test_a_lost_key_is_noticed():
    released = list(surface.key_paths({"auc": 1, "score": None, "entries": [{"mu": 1, "time": ""}]}))
    today = list(surface.key_paths({"auc_sd": 1, "score": {"low": 0}, "entries": [{"mu": 1}]}))
    assert lost_keys(released, today) == ["/auc", "/entries[]/time"]
