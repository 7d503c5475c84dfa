import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import pytest
import timm
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from bioensemble.system.errors import RecipeError
from bioensemble.training.members.fingerprints import fingerprint
from bioensemble.training.networks import downloads
from bioensemble.training.networks.classic import CLASSIC_NETWORKS
from bioensemble.training.networks.encoders import describe_encoder
from bioensemble.training.networks.names import TOPOLOGIES
from bioensemble.training.networks.weights import load_network


@pytest.fixture
def state(random_weights):
    return load_file(random_weights("test_resnet"))


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An empty cache, with no network behind it. Gives a function that fills in a repository."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))

    def refuse(*_, **__):
        raise ConnectionError("no route to the hub")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    monkeypatch.setattr(torch.hub, "download_url_to_file", refuse)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))

    def add(repository, weights):
        root = tmp_path / f"models--{repository.replace('/', '--')}"
        snapshot = root / "snapshots" / ("0" * 40)
        snapshot.mkdir(parents=True)
        (root / "refs").mkdir()
        (root / "refs" / "main").write_text(snapshot.name)
        shutil.copy(weights, snapshot / "model.safetensors")
        return snapshot

    return add


def test_the_names_import_without_torch():
    code = "import sys, bioensemble.training.networks.names; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("name", [name for name in TOPOLOGIES if name not in CLASSIC_NETWORKS])
def test_the_table_agrees_with_timm(name):
    config = timm.get_pretrained_cfg(TOPOLOGIES[name].weights)
    assert config.hf_hub_id == f"timm/{TOPOLOGIES[name].weights}"
    assert config.license == TOPOLOGIES[name].licence.lower()


def test_hub_weights_are_the_ones_that_timm_loads():
    ours = load_network("resnet18", None).eval()
    file = downloads.from_hub("timm/resnet18.tv_in1k", ["model.safetensors"])
    theirs = timm.create_model("resnet18", checkpoint_path=file).eval()
    image = torch.randn(1, 3, 64, 64)
    assert_close(ours.forward_features(image), theirs.forward_features(image))


def test_telemetry_is_off_for_a_download_and_for_nothing_else(hub_cache, monkeypatch):
    def agent(**_):
        return huggingface_hub.utils.build_hf_headers(token=False)["user-agent"]

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", agent)
    assert "torch" not in str(downloads.from_hub("lab/model", ["config.json"]))
    assert not huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY


def test_a_url_is_fetched_once_and_checked_against_the_hash_in_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    right, wrong = tmp_path / "net-ba7816bf.pth", tmp_path / "net-00000000.pth"
    for file in (right, wrong):
        file.write_bytes(b"abc")
    with pytest.raises(RecipeError, match="invalid hash"):
        downloads.from_url(wrong.as_uri())
    downloads.from_url(right.as_uri())
    right.unlink()
    assert downloads.from_url(right.as_uri()).read_bytes() == b"abc"


def test_cached_weights_need_no_network(hub_cache, random_weights):
    file = random_weights("test_resnet")
    hub_cache("timm/test_resnet.r160_in1k", file)
    assert fingerprint("test_resnet", None) == fingerprint("test_resnet", file)


def test_known_weights_are_hashed_afresh_without_building_the_network(
    random_weights, tmp_path, monkeypatch
):
    file = Path(shutil.copy(random_weights("test_resnet"), tmp_path))
    config = timm.get_pretrained_cfg("test_resnet")
    digest = hashlib.sha256(repr([config.mean, config.std]).encode())
    digest.update(hashlib.sha256(file.read_bytes()).digest())
    assert fingerprint("test_resnet", file) == digest.hexdigest()
    with monkeypatch.context() as patch:
        patch.delattr(timm, "create_model")
        assert fingerprint("test_resnet", file) == digest.hexdigest()
    file.write_bytes(b"damaged")
    with pytest.raises(RecipeError, match="is damaged"):
        fingerprint("test_resnet", file)


def test_a_repository_or_folder_brings_its_own_configuration(hub_cache, random_weights, state):
    folder = hub_cache("lab/model", random_weights("test_resnet"))
    config = {"architecture": "test_resnet", "pretrained_cfg": {"mean": [0.7, 0.6, 0.7]}}
    config["pretrained_cfg"]["classifier"] = "fc"
    (folder / "config.json").write_text(json.dumps(config))
    for name in ("hf-hub:lab/model", f"local-dir:{folder}"):
        network = load_network(name, None)
        assert list(network.pretrained_cfg["mean"]) == [0.7, 0.6, 0.7]
        assert torch.equal(network.conv1[0].weight, state["conv1.0.weight"])


@pytest.mark.parametrize("topology", ["test_resnet", "googlenet", "hf-hub:lab/model"])
def test_unreachable_weights_are_an_error_with_a_way_out(hub_cache, topology):
    with pytest.raises(RecipeError, match=r"Cannot download .*no route to the hub.*`weights`"):
        fingerprint(topology, None)


def test_a_gated_repository_is_explained(hub_cache, monkeypatch):
    def closed(**_):
        raise huggingface_hub.errors.GatedRepoError("401", response=Mock(headers={}))

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", closed)
    with pytest.raises(
        RecipeError, match=r"Ask for access at \S+/MahmoodLab/UNI\. .*hf auth login"
    ):
        describe_encoder("UNI", None)


def test_a_topology_without_published_weights_never_starts_at_random():
    with pytest.raises(RecipeError, match="No pretrained weights are published for resnet200"):
        fingerprint("resnet200", None)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnett18", "Did you mean resnet18"),
        ("resnet18.nothing", "Invalid pretrained tag"),
        ("lab/model", "hf-hub:lab/model"),
    ],
)
def test_an_unknown_name_is_refused(name, message):
    with pytest.raises(RecipeError, match=message):
        fingerprint(name, None)


def test_the_fingerprint_follows_the_content_and_not_the_name(state, tmp_path):
    torch.save(state, tmp_path / "a.pth")
    shutil.copy(tmp_path / "a.pth", tmp_path / "b.pth")
    before = fingerprint("test_resnet", tmp_path / "a.pth")
    state["conv1.0.weight"][0, 0, 0, 0] += 1
    torch.save(state, tmp_path / "a.pth")
    assert fingerprint("test_resnet", tmp_path / "a.pth") != before
    assert fingerprint("test_resnet", tmp_path / "b.pth") == before


def test_safetensors_load_under_any_name(random_weights, state, tmp_path):
    shutil.copy(random_weights("test_resnet"), tmp_path / "blob")
    network = load_network("test_resnet", tmp_path / "blob")
    assert torch.equal(network.conv1[0].weight, state["conv1.0.weight"])


def test_a_training_checkpoint_without_a_last_layer_loads(state, tmp_path):
    wrapped = {f"module.{key}": value for key, value in state.items() if "fc." not in key}
    torch.save({"epoch": 3, "state_dict": wrapped}, tmp_path / "last.pth")
    network = load_network("test_resnet", tmp_path / "last.pth")
    assert torch.equal(network.conv1[0].weight, state["conv1.0.weight"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("bn1.bias"), "lacks 1 tensors, such as bn1.bias"),
        (lambda state: state.update({"layer4.1.w": torch.ones(1)}), "too many, such as layer4.1.w"),
        (lambda state: state.update({"bn1.bias": torch.ones(1)}), "size mismatch for bn1.bias"),
    ],
)
def test_weights_that_do_not_fit_are_refused(state, tmp_path, change, message):
    change(state)
    torch.save(state, tmp_path / "other.pth")
    with pytest.raises(RecipeError, match=f"other.pth does not fit test_resnet: .*{message}"):
        fingerprint("test_resnet", tmp_path / "other.pth")


def test_a_missing_or_truncated_file_is_named(random_weights, tmp_path):
    file = tmp_path / "cut.safetensors"
    with pytest.raises(RecipeError, match=r"cut\.safetensors, but there is no such file"):
        fingerprint("test_resnet", file)
    file.write_bytes(random_weights("test_resnet").read_bytes()[:5000])
    with pytest.raises(RecipeError, match=r"cut\.safetensors is damaged"):
        fingerprint("test_resnet", file)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickled_code_is_never_run(tmp_path):
    torch.save({"weight": Touch(tmp_path / "ran")}, tmp_path / "code.pth")
    with pytest.raises(RecipeError, match="Pickled code is never run"):
        fingerprint("test_resnet", tmp_path / "code.pth")
    assert not (tmp_path / "ran").exists()
