import sys

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from bioensemble.models.runtime.session import Graph
from bioensemble.system.errors import ModelError
from bioensemble.system.ownership import hash_file
from bioensemble.training.graphs import external
from bioensemble.training.networks.classifier import build_classifier
from bioensemble.training.networks.export import export_network
from bioensemble.training.networks.frozen import build_frozen
from bioensemble.training.networks.quantizing import scheme_for

SAMPLE = np.arange(24, dtype=np.float32).reshape(2, 3, 2, 2)


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, tiles):
        return self.function(tiles.flatten(1))


def test_the_file_depends_on_the_weights_alone(random_weights, tiles, tmp_path, capfd, recwarn):
    weights = random_weights("test_resnet")
    classifier = build_classifier("test_resnet", weights=weights, channels=3, side=96, classes=2)
    export_network(classifier, tmp_path / "a.onnx", sample=tiles.numpy())
    assert classifier.training
    assert all(parameter.requires_grad for parameter in classifier.parameters())
    classifier.eval().to(memory_format=torch.channels_last)
    export_network(classifier, tmp_path / "b.onnx", sample=tiles[2:].numpy())

    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.onnx", "b.onnx"]
    content = (tmp_path / "a.onnx").read_bytes()
    assert content == (tmp_path / "b.onnx").read_bytes()
    for trace in (sys.prefix, "site-packages", "classifier.py"):
        assert trace.encode() not in content
    graph = onnx.load_from_string(content).graph
    assert [value.name for value in (*graph.input, *graph.output)] == ["tiles", "features"]
    assert graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert not external.external_weights(tmp_path / "a.onnx")
    assert capfd.readouterr() == ("", "")
    assert not recwarn


def test_a_frozen_network_of_many_channels_runs_at_any_batch_size(random_weights, tmp_path):
    frozen = build_frozen("test_resnet", weights=random_weights("test_resnet"), channels=5, side=96)
    tiles = 255 * torch.rand(5, 5, 96, 96)
    export_network(frozen, tmp_path / "frozen.onnx", sample=tiles[:2].numpy())
    found = Graph(tmp_path / "frozen.onnx").run({"tiles": tiles.numpy()})
    np.testing.assert_allclose(found, frozen(tiles)[0], atol=1e-4, rtol=1e-4)


def test_a_large_graph_has_its_weights_beside_it_named_by_their_content(tmp_path, monkeypatch):
    monkeypatch.setattr(external, "LARGEST_GRAPH", 1000)
    module = Function(nn.Linear(12, 100))
    export_network(module, tmp_path / "large.onnx", sample=SAMPLE)
    graph = (tmp_path / "large.onnx").rename(tmp_path / "renamed.onnx")
    [weights] = external.external_weights(graph).values()
    assert sorted(tmp_path.iterdir()) == [graph, weights]
    assert weights.name == f"weights-{hash_file(weights)[:12]}.data"
    assert graph.stat().st_size < 4 * 12 * 100 <= weights.stat().st_size
    expected = module(torch.from_numpy(SAMPLE)).detach()
    for source, content in ((graph, weights), (graph.read_bytes(), weights.read_bytes())):
        opened = Graph(source, weights={weights.name: content, "weights-other.data": b"unused"})
        np.testing.assert_allclose(opened.run({"tiles": SAMPLE}), expected, atol=1e-5)
    with pytest.raises(ModelError, match="cannot open"):
        Graph(graph)
    assert scheme_for(graph) is None


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda x: x * (1.01 if torch.compiler.is_exporting() else 1),
            "differs from its source by 0.23",
        ),
        (lambda x: x[:, :3] if torch.compiler.is_exporting() else x, r"shape \(2, 3\), not"),
        (lambda x: x / x, "not finite"),
        (lambda x: torch.linalg.eigvalsh(x[:, :9].view(-1, 3, 3)), "cannot be exported"),
    ],
    ids=["values", "shape", "nan", "operator"],
)
def test_a_faulty_export_is_refused_and_not_written(tmp_path, function, message):
    with pytest.raises(ModelError, match=message):
        export_network(Function(function), tmp_path / "bad.onnx", sample=SAMPLE)
    assert not list(tmp_path.iterdir())
