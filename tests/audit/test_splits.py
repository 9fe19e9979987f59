import numpy as np
import pytest

from hushtab.audit.splits import draw_splits, with_poison
from hushtab.errors import InputError
from support.audits import encoded_rows, quick

Y = np.repeat([0, 1, 2, 3], [240, 120, 39, 1])


def test_splits_are_stratified_disjoint_and_paired():
    splits = draw_splits(Y, quick())
    assert sorted([*splits.pool, *splits.population]) == list(range(400))
    assert np.abs(np.bincount(Y[splits.population], minlength=4) - np.bincount(Y) / 4).max() < 1
    for member in splits.targets + splits.references:
        sides = [np.bincount(Y[splits.pool[side]], minlength=4) for side in (member, ~member)]
        assert np.abs(sides[0] - sides[1]).max() <= 1
    assert (np.sum(splits.references, axis=0) == 2).all()
    assert len({member.tobytes() for member in splits.targets + splits.references}) == 7


def test_a_class_of_one_row_is_a_member_half_the_time():
    designs = (draw_splits(Y, quick(seed=seed, repeats=100)) for seed in range(20))
    splits = next(splits for splits in designs if 399 in splits.pool)
    assert 0.35 < np.mean([member[-1] for member in splits.targets]) < 0.65


def test_coin_flips_do_not_fix_the_number_of_members():
    splits = draw_splits(Y, quick(repeats=200), coin_flips=True)
    assert np.std([member.sum() for member in splits.targets]) == pytest.approx(np.sqrt(300) / 2, rel=0.2)


def test_planted_rows_are_the_attacked_ones_with_another_label():
    splits = with_poison(draw_splits(Y, quick()), Y, 4, seed=0)
    copies, decoys, twins = np.split(np.column_stack([splits.poison, splits.poison_labels]), 3)
    assert copies[:, 0].tolist() == splits.candidates.tolist()
    assert (decoys == twins).all()
    assert np.isin(decoys[:, 0], splits.population).all()
    assert (splits.poison_labels != Y[splits.poison]).all()


def test_identical_rows_are_recognised_despite_missing_cells_and_signed_zeros():
    dataset = encoded_rows(4).take(np.array([0, 0, 0, 1]))
    dataset.x[:3, 0] = np.nan, -np.nan, np.nan
    dataset.x[:3, 1] = 0.0, -0.0, 0.0
    dataset.y[2] = 1 - dataset.y[0]
    assert dataset.identities().tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    "bad",
    [{"repeats": 0}, {"references": -1}, {"seed": 1.5}, {"jobs": 0}, {"attacks": "rmia"}, {"epsilon": 0}],
)
def test_a_bad_plan_is_refused_by_name(bad):
    with pytest.raises(InputError, match=f"(?i){next(iter(bad))}"):
        quick(**bad)
