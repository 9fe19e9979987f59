from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hushtab.release.file import read_release
from support.exports import SCHEMA
from support.mutated_releases import assert_refused_or_usable, mutated_release


def test_mutations_get_past_the_checksum(tmp_path):
    (tmp_path / "model.hush").write_bytes(mutated_release(b""))
    assert read_release(tmp_path / "model.hush").schema == SCHEMA


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.binary(min_size=4, max_size=8))
def test_a_changed_release_is_refused_or_gives_probabilities(tmp_path, changes):
    assert_refused_or_usable(mutated_release(changes), tmp_path / "model.hush")
