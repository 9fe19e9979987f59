import hashlib
import os

import pytest
import safetensors.torch
import torch
from huggingface_hub import constants

from hushtab.errors import InputError
from hushtab.methods.privtab.checkpoints import SHIPPED, load_checkpoints, write_checkpoint
from support.privtab import TINY, authors_checkpoint, authors_repository, formula_weights


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_shipped_checkpoint_is_small_and_takes_120_features():
    checkpoint = load_checkpoints(None).short
    assert SHIPPED.stat().st_size <= 8_000_000
    assert (checkpoint.network.sizes.features, checkpoint.whitened) == (120, True)


@pytest.mark.parametrize("by_folder", [False, True])
def test_an_authors_file_loads_with_its_sizes_and_hash(tmp_path, by_folder):
    path = authors_checkpoint(tmp_path / "stage1/weights.pt")
    checkpoint = load_checkpoints(path.parent if by_folder else str(path)).for_rows(10**6)
    assert (checkpoint.network.sizes, checkpoint.sha256, checkpoint.whitened) == (TINY, sha256(path), False)
    torch.testing.assert_close(checkpoint.network.state_dict(), formula_weights(), rtol=0, atol=0)


def test_a_repository_routes_at_4096_rows(tmp_path):
    short, long = map(sha256, authors_repository(tmp_path))
    checkpoints = load_checkpoints(tmp_path)
    assert [checkpoints.for_rows(rows).sha256 for rows in (1, 4095.9, 4096)] == [short, short, long]


@pytest.mark.parametrize(("name", "revision"), [("hf:lab/privtab", "main"), ("hf://lab/privtab@v1", "v1")])
def test_a_hub_repository_is_read_by_the_hubs_own_client(tmp_path, monkeypatch, name, revision):
    cached, commit = tmp_path / "models--lab--privtab", "a" * 40
    _, long = authors_repository(cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / revision).write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    assert constants.HF_HUB_OFFLINE
    assert load_checkpoints(name).long.sha256 == sha256(long)
    with pytest.raises(InputError, match="repository 'lab/other'"):
        load_checkpoints("hf:lab/other")


def test_a_mistyped_path_is_not_taken_for_a_repository():
    with pytest.raises(InputError, match=r"no weights at .*hf:OWNER/NAME"):
        load_checkpoints("lab/privtab")


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weights": MakesAFolder()}, tmp_path / "weights.pt")
    with pytest.raises(InputError, match="more than tensors"):
        load_checkpoints(tmp_path / "weights.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra": torch.zeros(1)}, "'extra' is absent or unexpected"),
        ({"encoder.naive_pad_token": torch.tensor(float("nan"))}, "not finite"),
        ({"encoder.naive_pad_token": 0.25}, "not of real numbers"),
        ({"encoder.y_encoder.weight": torch.zeros(12, 10)}, r"shape \[11, 10\]"),
        ({"encoder.y_encoder.weight": torch.zeros(11, 10).to_sparse()}, "not of real numbers"),
        ({"encoder.transformer_encoder.latents": torch.zeros(1).expand(10**9, 16)}, "between 1 and 1024"),
        ({"encoder.transformer_encoder.latents": None}, "no latents"),
        ({"encoder.xy_encoder.net.0.weight": None}, "no row encoder"),
    ],
)
def test_odd_weights_are_refused(tmp_path, change, message):
    torch.save(formula_weights() | change, tmp_path / "weights.pt")
    with pytest.raises(InputError, match=message):
        load_checkpoints(tmp_path / "weights.pt")


@pytest.mark.parametrize("length", [0, 5, 100, 50_000])
def test_a_truncated_file_is_refused(tmp_path, length):
    write_checkpoint(formula_weights(), tmp_path / "ours", whitened=False, recipe="test")
    for path in (tmp_path / "ours", authors_checkpoint(tmp_path / "theirs")):
        path.write_bytes(path.read_bytes()[:length])
        with pytest.raises(InputError, match="not a PrivTab checkpoint"):
            load_checkpoints(path)


def test_a_later_format_is_refused(tmp_path):
    safetensors.torch.save_file(
        formula_weights(), tmp_path / "w", {"hushtab.privtab": '{"format_version": 2}'}
    )
    with pytest.raises(InputError, match="later version"):
        load_checkpoints(tmp_path / "w")
