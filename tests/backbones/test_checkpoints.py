import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
import torch

from hushtab.backbones import load_backbone
from hushtab.backbones.adapters import checkpoints
from hushtab.backbones.adapters.checkpoints import HubFile, find_checkpoint
from hushtab.backbones.stored import restore_backbone, store_backbone
from hushtab.errors import InputError
from support.checkpoints import tiny_checkpoint
from support.cluster import dead_address

DEFAULT = HubFile("maker/model", "usual.ckpt")


# Python's audit hook notes and blocks every use of the network, whichever package attempts it.
WITHOUT_NETWORK = """
import sys
from importlib import import_module
from pathlib import Path

attempts = []

def block(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        attempts.append(arguments)
        raise OSError("blocked by the test")

sys.addaudithook(block)

import numpy as np
import pytest
from hushtab import InputError
from hushtab.backbones import load_backbone
from hushtab.tables.layout import Layout, Range
from support.checkpoints import tiny_checkpoint

home, x = Path(sys.argv[1]), np.linspace(0, 1, 40).reshape(20, 2)
for name in sys.argv[2:]:
    with pytest.raises(InputError, match="--weights hub"):
        load_backbone(name)
    repository, file = import_module(f"hushtab.backbones.adapters.{name}").load.default
    cached = home / "hub" / f"models--{repository.replace('/', '--')}"
    for folder in ("refs", "snapshots/abc"):
        (cached / folder).mkdir(parents=True)
    (cached / "refs/main").write_text("abc")
    tiny_checkpoint(name, home).rename(cached / "snapshots/abc" / file)
    load_backbone(name).condition(x, np.arange(20) % 2, Layout((Range(0, 1),) * 2, 2)).probabilities(x)
assert not attempts, attempts
"""


def test_with_no_weights_named_nothing_touches_the_network(tmp_path):
    """With an empty cache, then a filled one. In a new process, since the other tests run in offline mode."""
    names = [name for name in ("tabicl", "tabpfn", "tabdpt") if find_spec(name)]
    if not names:
        pytest.skip("no maker's package is installed")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", WITHOUT_NETWORK, tmp_path, *names]
    with dead_address() as address:
        environment["HF_ENDPOINT"] = address.replace("tcp", "http")
        run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_a_download_is_tried_only_when_asked(monkeypatch):
    calls = []

    def download(repository, file):
        calls.append((repository, file))
        raise FileNotFoundError

    monkeypatch.setattr(checkpoints, "hf_hub_download", download)
    for weights, message in [(None, "--weights hub"), ("hub", "Cannot get"), ("hf:a/b/c/real.ckpt", "a/b")]:
        with pytest.raises(InputError, match=message):
            find_checkpoint("model", DEFAULT, weights)
    assert calls == [DEFAULT, ("a/b", "c/real.ckpt")]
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
