from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtab import BudgetError
from hushtab.privacy.filter import PrivacyFilter


@given(st.lists(st.floats(-0.1, 0.6) | st.floats(), max_size=30))
def test_the_shares_granted_never_pass_the_whole(shares):
    allowance, granted = PrivacyFilter(), []
    for share in shares:
        with suppress(BudgetError):
            allowance.spend(share)
            granted.append(share)
    if last := allowance.remaining:
        allowance.spend(last)
    assert all(share > 0 for share in granted)
    assert 1 - 1e-15 <= sum(map(Fraction, [*granted, last])) <= 1


def test_shares_asked_together_are_granted_together_or_not_at_all():
    allowance = PrivacyFilter()
    with pytest.raises(BudgetError):
        allowance.spend(0.6, 0.6)
    assert allowance.remaining == 1
