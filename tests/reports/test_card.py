import hashlib
import html
import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit

from hushtab.access import PrivacyTerms
from hushtab.analysis.effects import effects_of
from hushtab.errors import InputError
from hushtab.models.terms import Grids, ResidualHistogram
from hushtab.outcomes.classes import Classes
from hushtab.outcomes.scores import Estimate
from hushtab.privacy.guarantee import Guarantee
from hushtab.release.about import LONGEST_NAME, LONGEST_PURPOSE, About
from hushtab.release.build import make_release
from hushtab.release.file import read_release, release_bytes
from hushtab.release.manifest import LedgerTotal, Release
from hushtab.release.summary import as_json, as_text
from hushtab.reports.card import render_card
from hushtab.reports.card_charts import pair_chart
from hushtab.reports.card_effects import Axis, learned_effects, undrawn_columns
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Column, Schema
from support.browser import open_page
from support.seeded import seeded_secrets

SCRIPT, IMAGE = "<script>alert(1)</script>", "<img src=x onerror=alert(2)> $x^$"


@pytest.fixture(scope="module")
@seeded_secrets()
def release():
    random, rows = np.random.default_rng(0), 6000
    dose, ward = random.normal(50, 10, rows), random.integers(3, size=rows)
    gain = np.where(random.random(rows) < 0.9, 0, random.uniform(500, 9000, rows))
    logit = (dose - 50) / 10 * (1 + 1.5 * (ward == 0)) + (ward == 1)
    table = {
        SCRIPT: dose,
        "ward": np.array([IMAGE, "north", "south"])[ward],
        "gain": gain,
        "seen": np.datetime64("2020-01-01") + random.integers(900, size=rows),
        IMAGE: np.where(random.random(rows) < expit(logit), SCRIPT, "no"),
    }
    columns = {
        SCRIPT: {"min": 0},
        "ward": {"values": [IMAGE, "north", "south"]},
        "gain": {"min": 0, "max": 100_000},
        "seen": {"type": "date"},
    }
    schema = Schema(target=IMAGE, classes=["no", SCRIPT], columns=columns)
    return make_release(open_table(pa.table(table)), schema, PrivacyTerms(epsilon=10, holdout=0.2))


def test_the_forest_plot_gives_each_effect_with_its_interval_and_an_older_release_has_none(release):
    records = effects_of(release.model, release.schema).records()
    north = next(r for r in records if r["value"] == "north")
    page, older = render_card(release), replace(release, model=replace(release.model, evidence=None))
    assert "{effect:.2f} ({low:.2f} to {high:.2f})".format(**north) in page
    assert page.count('<td class="track">') == len(records)
    for effect in learned_effects(release)[0]:
        assert (effect.band[0] < effect.band[1]).all()
        assert ((effect.band[0] <= effect.logits) & (effect.logits <= effect.band[1])).all()
    assert "There are no intervals" in render_card(older)


@dataclass
class Opaque:
    """A model that offers nothing but predictions."""

    probabilities: object
    holds_public_rows: bool = False
    outcome, binning, additive = Classes(2), None, None


def unrunnable(x):
    raise InputError("Give its checkpoint with --weights.")


def text_with(release, public_rows=False, **changes):
    page = render_card(Release(release.manifest.model_copy(update=changes), Opaque(unrunnable, public_rows)))
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def test_in_a_browser_hostile_names_are_text_and_the_card_names_its_file(release, tmp_path):
    file, card = tmp_path / "risk.hush", tmp_path / "card.html"
    file.write_bytes(release_bytes(release))
    card.write_text(render_card(read_release(file), file), encoding="utf-8")
    with open_page(card, width=420) as page:
        public = page.inner_text("#public")
        assert re.search(rf"{re.escape(SCRIPT)}\s+number\s+declared 0(\.0)? to discovered", public)
        assert IMAGE in public
        assert page.locator("img").count() == 0
        assert f"{release.manifest.score.auc.value:.3f}" in page.inner_text("#score")
        assert f"{SCRIPT} with ward" in page.inner_text("#pairs")
        assert hashlib.sha256(file.read_bytes()).hexdigest() in page.inner_text("#sign-off")
        assert page.get_by_label(f"The effect of {SCRIPT}").is_visible()


def test_the_attackers_limits_are_the_gaussian_ones_rounded_up(release):
    text = text_with(release, guarantee=Guarantee.request(mu=1))
    assert "69.2%" in text  # Phi(1/2) = 0.69146
    assert "(1 in 100) 9.24%" in text  # Phi(1 - 2.32635) = 0.09236
    assert "at most 20 more" in text
    assert "its values, is right at most 84.2%" in text  # a replacement is twice the mu: Phi(1) = 0.84134
    assert "twice" not in text_with(release, guarantee=Guarantee.request(mu=1, adjacency="replace-one"))
    assert "moderate guarantee" in text


def test_a_large_delta_does_not_pass_for_a_strong_guarantee(release):
    assert "A strong guarantee" in text_with(release, guarantee=Guarantee.request(epsilon=1))
    text = text_with(release, guarantee=Guarantee.request(epsilon=1, delta=0.3, discovers_keys=True))
    assert "A weak guarantee" in text
    assert "Delta is above one over" in text


def test_the_card_follows_the_manifest(release):
    text = text_with(release)
    for phrase in ("with and without any one row", "both pass that check", "No ledger", "--weights"):
        assert phrase in text
    other = Guarantee.request(mu=1000, adjacency="replace-one", unit="person")
    changes = {"checked": False, "multiline": True, "recorded": True, "score": None, "person": "nhs"}
    text = text_with(release, guarantee=other, **changes)
    for phrase in ("person is replaced", "value of nhs", "No check", "quoting", "holds no score", "100.0%"):
        assert phrase in text
    assert "No ledger" not in text
    assert "may have counted as several" in text_with(release, checked=False)


def test_the_card_says_that_partitions_rest_on_the_owners_word(release):
    assert "owner's word" not in text_with(release)
    text = text_with(release, partition="2027-Q1")
    assert "owner's word" in text
    assert "the partition 2027-Q1" in text


def test_the_card_warns_of_public_queries_that_are_copied_into_the_release(release):
    assert "second table" not in text_with(release)
    assert text_with(release, public_rows=True).count("second table") == 3


def test_a_figure_whose_interval_says_nothing_is_not_shown(release):
    def shown(**estimates):
        score = release.manifest.score.model_copy(update=estimates)
        manifest = release.manifest.model_copy(update={"score": score})
        assert as_json(manifest)["score"]["auc"] == score.auc.model_dump()
        return text_with(release, score=score), as_text(manifest)

    auc, loss = Estimate(value=0.987, low=0, high=1), Estimate(value=1.234, low=0, high=5)
    for text in shown(auc=auc, log_loss=loss):
        assert "Too few to score" in text
        assert not re.search(r"0\.987|1\.234", text)
    for text in shown(auc=auc):
        assert "too few to score" in text.lower()
        assert "0.987" not in text
        assert f"{release.manifest.score.log_loss.value:.3f}" in text
    assert not any("too few" in text.lower() for text in shown())


def test_effects_find_what_was_planted(release):
    columns, pairs = learned_effects(release)
    assert [axis.name for axis in pairs[0].axes] == [SCRIPT, "ward"]
    (dose,), logits = columns[0].axes, columns[0].logits[:, 0]
    assert dose.name == SCRIPT
    assert np.polyfit(dose.values, logits, 1)[0] == pytest.approx(0.14, abs=0.04)


def test_a_term_of_many_columns_is_named_though_it_cannot_be_drawn(release):
    binning = release.model.lookup.binning
    grids = Grids((0, 2, 3), tuple(np.zeros((binning.count(c), 1), np.uint16) for c in (0, 2, 3)), 1)
    for terms, names in [
        ((), []),
        ((ResidualHistogram(grids, np.ones((3, 1)), 1.0, 1.0),), [SCRIPT, "gain", "seen"]),
    ]:
        changed = replace(release, model=replace(release.model, corrections=terms))
        assert undrawn_columns(changed) == names
    assert "Local patterns" in render_card(changed)


def test_a_column_of_mostly_zeros_is_shown_at_zero_and_at_real_values(release):
    (gain,) = (effect.axes[0] for effect in learned_effects(release)[0] if effect.axes[0].name == "gain")
    assert gain.values[0] == 0
    assert gain.values[1] > 100


def test_any_other_model_is_probed_through_its_predictions(release):
    def probabilities(x):
        p = expit(x[:, 2] / 50_000)
        return np.column_stack([1 - p, p])

    columns, pairs = learned_effects(replace(release, model=Opaque(probabilities)))
    assert [effect.swing for effect in columns] == pytest.approx([2, 0, 0, 0])
    assert (columns[0].axes[0].name, pairs) == ("gain", [])


def test_ticks_are_round_and_whole_between_whole_bounds():
    def labels(values, **column):
        axis = Axis("x", Column(**column), np.array(values, np.float64))
        return [axis.label(value) for value in axis.round_values(5)]

    assert labels([0.00274, 0.41, 3.9], min=0, max=60) == ["0", "1", "2", "3"]
    assert labels([0.013, 0.094], min=0, max=1) == ["0.02", "0.04", "0.06", "0.08"]
    assert labels([1984.7, 2003.1], min=1900, max=2100) == ["1985", "1990", "1995", "2000"]
    dates = np.array(["2019-03-17", "2022-08-02"], "datetime64[s]").astype(float)
    assert labels(dates, min="2000-01-01", max="2030-01-01") == ["2020-01-01", "2021-01-01", "2022-01-01"]
    assert labels([7.5, 7.5], min=0, max=60) == ["7.5"]


def test_a_slight_pair_is_pale(release):
    def darkest(scale):
        pair = learned_effects(release)[1][0]
        pair = replace(pair, logits=pair.logits / np.abs(pair.logits).max() * scale)
        cells = re.findall(r"fill: #(\w{6})", pair_chart(pair, 0, 2.0))[: pair.logits.size]
        return min(min(bytes.fromhex(colour)) for colour in cells)

    assert darkest(0.05) > 220
    assert darkest(2.0) < 50


def test_the_decision_and_signatures_fit_the_first_printed_page_at_their_longest(release, tmp_path):
    about = About(**dict.fromkeys(About.model_fields, ("Words of " * 50)[:LONGEST_NAME]))
    about = about.updated(About(purpose=("Words of " * 50)[: LONGEST_PURPOSE - len(SCRIPT)] + SCRIPT))
    amount = {"epsilon": 30, "delta": 2e-5, "mu": 4, "extra_delta": 1e-5}
    ledger = LedgerTotal(charges=12, spent=amount, cap=amount, partitioned=True)
    cautions = ["By its noisy count the table is too small for this budget, so the model is unreliable."] * 3
    manifest = release.manifest.model_copy(update={"about": about, "ledger": ledger, "cautions": cautions})
    (file := tmp_path / "risk.hush").write_bytes(b"")
    card = tmp_path / "card.html"
    card.write_text(render_card(Release(manifest, Opaque(unrunnable, True)), file), encoding="utf-8")
    width, height = ((millimetres - 24) / 25.4 * 96 for millimetres in (210, 279))  # A4's, and Letter's
    with open_page(card, width=int(width)) as page:
        page.emulate_media(media="print")
        box, text = page.locator("#decision").bounding_box(), page.inner_text("#decision")
    assert box["y"] + box["height"] < height
    for phrase in (SCRIPT, "epsilon 30 spent by 12 charges", "Refused", "Decided by", "SHA-256"):
        assert phrase in text
