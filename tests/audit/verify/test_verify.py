"""`verify` passes on the real code, and fails on each planted fault."""

import pkgutil
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binom

import hushtab
from hushtab import PrivateClassifier, access
from hushtab.analysis.describing import build as describing
from hushtab.audit.verify.canary import least_visible_mu, lower_bound
from hushtab.audit.verify.checks import Repeats
from hushtab.audit.verify.rehearsal import DESCRIBE, Setting, rehearse
from hushtab.audit.verify.suite import all_checks, rehearse_all
from hushtab.methods.registry import METHODS
from hushtab.methods.steered.method import Steered
from hushtab.outcomes.number import Number
from hushtab.preprocess.counts import RowCount
from hushtab.privacy import clipped_sum, key_counts, noise, parts, votes
from hushtab.privacy.curator import Curator, Mechanism
from hushtab.privacy.queries import Sum
from hushtab.privacy.rows import intake
from hushtab.tables.labels import Labels
from support.cli import hushtab as command

ENOUGH = Repeats.among(60, runs=700)  # misses halved noise less than once in a million


@pytest.fixture(scope="module")
def rehearsals():
    """Seeded, so that the same stages are found every time."""
    with pytest.MonkeyPatch.context() as patch:
        random = use_generator(patch, np.random.default_rng(1))
        patch.setattr(intake, "secrets", SimpleNamespace(token_bytes=random.bytes))
        return rehearse_all([*METHODS, DESCRIBE])


@pytest.fixture
def quick_noise(monkeypatch):
    """Honest in size and never repeated in one process, and far quicker than the secure sampler."""
    return use_generator(monkeypatch, np.random.default_rng(0))


def use_generator(monkeypatch, random):
    def add_noise(totals, scale):
        return totals + np.rint(scale * random.standard_normal(np.shape(totals))).astype(np.int64)

    monkeypatch.setattr(noise, "add_noise", add_noise)
    return random


def failures(rehearsals, *names, repeats=ENOUGH):
    """Which of the named checks find a violation. With no rehearsals, steered is rehearsed anew."""
    chosen = [
        check
        for check in all_checks(rehearsals or {"steered": rehearse(Setting("steered"))})
        if check.name in names
    ]
    assert {check.name for check in chosen} == set(names)
    return {check.name for check in chosen if not check.run(repeats).passed}


def descendants(kind):
    return {found for child in kind.__subclasses__() for found in (child, *descendants(child))}


def test_every_kind_of_query_in_the_package_is_rehearsed(rehearsals):
    """If this fails, change the made-up table, or add a setting, until a rehearsal asks the new query."""
    for module in pkgutil.walk_packages(hushtab.__path__, "hushtab."):
        if module.name.split(".")[1] in ("privacy", "preprocess", "methods", "release", "analysis"):
            import_module(module.name)
    kinds = {
        kind
        for kind in descendants(Sum) | descendants(Mechanism)
        if kind.__module__.startswith("hushtab.") and not kind.__module__.startswith("hushtab.audit.")
    }
    asked = {type(exchange.query) for each in rehearsals.values() for exchange in each.exchanges}
    missed = {kind for kind in kinds - asked if not kind.__abstractmethods__}
    assert missed <= {votes.GNMax}  # no release asks it, and the checks of votes attack it anyway


def test_the_real_code_passes_and_every_canary_is_near_its_bound(rehearsals):
    results = {(check.stage, check.name): check.run(Repeats(12, 1e-9)) for check in all_checks(rehearsals)}
    assert {name: result for name, result in results.items() if not result.passed} == {}
    reaches = {
        name: int(result.evidence.split("reaches ")[1].split("%")[0])
        for name, result in results.items()
        if "reaches" in result.evidence
    }
    assert {("privtab model", "attention sum"), ("score", "losses"), ("discovery", "type counts")} < set(
        reaches
    )
    assert reaches["steered refining", "line search"] > 90
    assert min(reaches.values()) > 50, reaches  # below half, a canary could never expose halved noise


CANARIES = ("a person with 20 rows", "gradient", "key counts: a common key", "confident answers")


def test_honest_noise_withstands_the_canaries(rehearsals):
    assert not failures(rehearsals, *CANARIES, repeats=Repeats(370, 1e-6 / len(CANARIES)))


@pytest.mark.usefixtures("quick_noise")
def test_halved_noise_is_caught_at_each_kind_of_stage(rehearsals, monkeypatch):
    honest = noise.noise_scale
    monkeypatch.setattr(noise, "noise_scale", lambda sensitivity, mu: honest(sensitivity, mu) / 2)
    assert failures(rehearsals, *CANARIES) == set(CANARIES)


@pytest.mark.usefixtures("quick_noise")
def test_a_fifth_less_noise_is_caught_in_a_whole_release(monkeypatch):
    honest = noise.noise_scale
    monkeypatch.setattr(noise, "noise_scale", lambda sensitivity, mu: honest(sensitivity, mu) * 0.8)
    assert failures({}, "all the noise is there")


@pytest.mark.usefixtures("quick_noise")
def test_skipped_clipping_is_caught(rehearsals, monkeypatch):
    monkeypatch.setattr(clipped_sum, "clip_rows", lambda integers, limits: integers)
    names = (
        "a vector past its bound",
        "a histogram row past its bound",
        "an outer product past its bound",
        "a row in several cells past its bound",
    )
    assert failures(rehearsals, *names, "covariance", repeats=Repeats.among(60, runs=200)) == {
        *names,
        "covariance",
    }


@pytest.mark.usefixtures("quick_noise")
def test_a_whole_bound_for_each_part_of_a_person_is_caught(rehearsals, monkeypatch):
    monkeypatch.setattr(clipped_sum, "part_limits", lambda bound, sizes, _: np.full(len(sizes), bound))
    assert failures(rehearsals, "a person in several parts", repeats=Repeats.among(60, runs=200))


def test_persons_who_are_clipped_together_are_caught(rehearsals, monkeypatch):
    monkeypatch.setattr(parts, "run_starts", lambda numbers: np.arange(0, len(numbers), 3))
    assert failures(rehearsals, "gradient, persons", repeats=Repeats(1, 1e-9))


@pytest.mark.usefixtures("quick_noise")
@pytest.mark.parametrize("disguise", [float, lambda count: 1 / count])
def test_an_exact_row_count_in_the_release_is_caught(monkeypatch, disguise):
    honest = Steered.fit

    def fit(self, curator, layout):
        return replace(honest(self, curator, layout), rows=disguise(sum(curator._source.gather(len))))

    monkeypatch.setattr(Steered, "fit", fit)
    assert failures({}, "no exact count or value")


def test_a_row_in_a_pickle_is_caught(rehearsals, monkeypatch):
    honest = PrivateClassifier.fit

    def fit(self, X, **keywords):
        self.last_value = X["dose"][-1].as_py()
        return honest(self, X, **keywords)

    monkeypatch.setattr(PrivateClassifier, "fit", fit)
    assert failures({"steered": rehearsals["steered"]}, "no row in a pickle")


def test_options_that_carry_rows_into_a_pickle_are_caught(rehearsals, monkeypatch):
    monkeypatch.setattr("hushtab.base_estimator.shareable", dict)
    assert failures({"tabpate": rehearsals["tabpate"]}, "no row in a pickle")


def test_noise_reused_between_fits_is_caught(monkeypatch):
    honest = access._charge

    def begin_fit(*arguments):
        use_generator(monkeypatch, np.random.default_rng(0))  # as a seed on the estimator would
        return honest(*arguments)

    monkeypatch.setattr(access, "_charge", begin_fit)
    assert failures({}, "no noise reused between fits")


@pytest.mark.usefixtures("quick_noise")
def test_a_generator_that_forked_workers_inherit_is_caught(rehearsals):
    if "fresh between forked processes" not in {check.name for check in all_checks(rehearsals)}:
        pytest.skip("Python does not fork here")
    names = "fresh between answers", "fresh between forked processes"
    assert failures(rehearsals, *names) == {"fresh between forked processes"}


@pytest.mark.usefixtures("quick_noise")
def test_a_key_let_out_with_no_threshold_is_caught(rehearsals, monkeypatch):
    monkeypatch.setattr(key_counts, "ndtri", lambda chance: 100.0)
    assert failures(rehearsals, "key counts: a key of two rows", repeats=Repeats.among(60, runs=60))


def test_teachers_seated_in_turn_are_caught(rehearsals, monkeypatch):
    honest = votes._candidates

    def in_turn(teachers, seats, rows):
        rows.units = rows.units.copy()
        rows.units["lot"] = np.arange(len(rows))
        return honest(teachers, seats, rows)

    monkeypatch.setattr(votes, "_candidates", in_turn)
    assert failures(rehearsals, "a row sways one teacher")


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (Labels, "weights", lambda values: values / values.max()),
        (Number, "row_scores", lambda values: values - values.mean(axis=0)),
    ],
)
def test_a_weight_or_a_score_that_depends_on_its_company_is_caught(
    rehearsals, monkeypatch, owner, name, fault
):
    honest = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: fault(honest(*given)))
    assert failures({"number": rehearsals["steered number"]}, "each row is read and scored alone")


def test_a_row_that_depends_on_its_company_is_caught(rehearsals, monkeypatch):
    monkeypatch.setattr(RowCount, "vectors", lambda _, rows: np.full((len(rows), 1), 1 - len(rows) / 1e5))
    assert failures(rehearsals, "row count", repeats=Repeats(1, 1e-9))


@pytest.mark.usefixtures("quick_noise")
@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (access, "_charge", lambda *_: None),
        (
            Curator,
            "set_aside",
            lambda curator, share: Curator(curator._source, curator.guarantee, curator._observer),
        ),
    ],
    ids=["no charge", "a holdout of the fitted rows"],
)
def test_spending_past_the_charge_is_caught(monkeypatch, owner, name, fault):
    monkeypatch.setattr(owner, name, fault)
    assert failures({}, "charged first, and in full")


@pytest.mark.usefixtures("quick_noise")
def test_a_descriptions_canaries_expose_halved_noise(monkeypatch):
    described, honest = rehearse_all([DESCRIBE]), noise.noise_scale
    sums = {"cross table", "haar counts", "centred sums", "exit table"}
    assert not failures(described, *sums, "no exact count or value")
    monkeypatch.setattr(noise, "noise_scale", lambda sensitivity, mu: honest(sensitivity, mu) / 2)
    assert failures(described, *sums) == sums


@pytest.mark.usefixtures("quick_noise")
def test_an_exact_count_in_a_description_is_caught(monkeypatch):
    honest = describing.measure

    def with_exact_size(curator, *rest):
        measured, exact = honest(curator, *rest), sum(curator._source.gather(len))
        everyone = measured.groups[0]
        return replace(measured, groups=[everyone._replace(size=everyone.size._replace(value=exact))])

    monkeypatch.setattr(describing, "measure", with_exact_size)
    assert failures(rehearse_all([DESCRIBE]), "no exact count or value")


def test_a_mechanism_that_no_attack_covers_fails(rehearsals):
    class Novel(Mechanism):
        def run(self, source, grant):
            return 0

    known = rehearsals["steered"]
    changed = replace(known, exchanges=[known.exchanges[0]._replace(query=Novel())])
    assert failures({"steered": changed}, "novel")


@pytest.mark.parametrize("runs", [30, 120])
def test_the_bound_is_too_high_no_more_often_than_stated(runs):
    """Summed exactly, over every result of the best attack on a mechanism whose mu is exactly 1."""
    repeats, counts = Repeats(runs, false_alarm=0.05), np.arange(runs + 1)
    chances = binom.pmf(counts, runs, ndtr(-0.5))
    alarms = np.array([[lower_bound([a, b], repeats) > 1 for a in counts] for b in counts])
    assert 0 < chances @ alarms @ chances <= 0.05


def test_the_default_runs_can_expose_halved_noise():
    assert least_visible_mu(Repeats.among(100, runs=400)) < 1.7
    assert least_visible_mu(Repeats.among(100, runs=10)) == np.inf


def test_the_command_exits_1_on_a_violation_and_leaves_the_users_ledger_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("HUSHTAB_LEDGER", str(tmp_path / "absent"))
    passed = command("verify", "--method", "steered", "--runs", 1)
    assert (passed.code, "VIOLATION" in passed.out, "so few runs" in passed.out) == (0, False, True)
    honest = noise.noise_scale
    monkeypatch.setattr(noise, "noise_scale", lambda sensitivity, mu: honest(sensitivity, mu) / 2)
    failed = command("verify", "--method", "steered", "--runs", 1)
    assert (failed.code, "VIOLATION" in failed.out, "Do not release" in failed.out) == (1, True, True)
