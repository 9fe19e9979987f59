import os
import sys

import pytest
import torch

from hushtab.backbones import load_backbone
from hushtab.backbones.adapters import checkpoints
from hushtab.backbones.adapters.checkpoints import HubFile, find_checkpoint
from hushtab.backbones.stored import restore_backbone, store_backbone
from hushtab.errors import InputError
from support.checkpoints import tiny_checkpoint

DEFAULT = HubFile("maker/model", "usual.ckpt")


def test_the_hub_is_contacted_only_when_asked(monkeypatch):
    calls = []

    def download(repository, file, local_files_only):
        calls.append((repository, file, local_files_only))
        raise FileNotFoundError

    monkeypatch.setattr(checkpoints, "hf_hub_download", download)
    for weights, message in [(None, "--weights hub"), ("hub", "Cannot get"), ("hf:a/b/c/real.ckpt", "a/b")]:
        with pytest.raises(InputError, match=message):
            find_checkpoint("model", DEFAULT, weights)
    assert calls == [(*DEFAULT, True), (*DEFAULT, False), ("a/b", "c/real.ckpt", False)]
    with pytest.raises(InputError, match="in full"):
        find_checkpoint("model", DEFAULT, "hf:a/b")


def test_a_folder_gives_the_usual_file_or_its_only_one(tmp_path):
    with pytest.raises(InputError, match="no model weights"):
        find_checkpoint("model", DEFAULT, tmp_path / "absent")
    (tmp_path / "real.ckpt").touch()
    assert find_checkpoint("model", DEFAULT, tmp_path).name == "real.ckpt"
    (tmp_path / "other.safetensors").touch()
    with pytest.raises(InputError, match="holds 2 checkpoints"):
        find_checkpoint("model", DEFAULT, tmp_path)
    (tmp_path / "usual.ckpt").touch()
    assert find_checkpoint("model", DEFAULT, tmp_path).name == "usual.ckpt"


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("name", ["icl", "tabicl", "tabpfn", "tabdpt"])
def test_a_checkpoint_that_holds_code_is_refused_and_not_run(name, tmp_path):
    if name != "icl":
        pytest.importorskip(name)
    torch.save({"config": MakesFolder(tmp_path / "ran")}, tmp_path / "bad.ckpt")
    with pytest.raises(InputError, match=r"bad\.ckpt"):
        load_backbone(name, tmp_path / "bad.ckpt")
    assert not (tmp_path / "ran").exists()


def test_unknown_names_and_missing_extras_name_the_fix(monkeypatch):
    with pytest.raises(InputError, match="Choose from: icl, tabicl"):
        load_backbone("forest")
    monkeypatch.delitem(sys.modules, "hushtab.backbones.adapters.tabdpt", raising=False)
    monkeypatch.setitem(sys.modules, "tabdpt", None)
    with pytest.raises(InputError, match="'tabdpt' extra"):
        load_backbone("tabdpt")


def test_a_third_partys_weights_are_pinned_and_not_embedded(tmp_path):
    pytest.importorskip("tabdpt")
    right, wrong = (tiny_checkpoint("tabdpt", tmp_path, seed) for seed in (0, 1))
    entry, tensors = store_backbone(load_backbone("tabdpt", right))
    assert entry.keys() == {"name", "sha256"}
    assert not tensors
    assert restore_backbone(entry, {}, right).name == "tabdpt"
    with pytest.raises(InputError, match=entry["sha256"]):
        restore_backbone(entry, {}, wrong)


@pytest.mark.parametrize("entry", [None, {"name": []}, {"name": "icl"}, {"name": "icl", "config": {}}])
def test_a_damaged_entry_is_refused(entry):
    with pytest.raises(InputError):
        restore_backbone(entry, {}, None)
