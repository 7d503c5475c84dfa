"""The poolings that only make sense over a whole map, each against its formula."""

import math

import numpy as np
import pytest
import scipy.linalg
import torch
from sklearn.linear_model import Ridge
from torch import nn
from torch.testing import assert_close

from bioensemble.training.networks.pooling import build_head, superpixel
from bioensemble.training.networks.pooling.attention import DoubleAttention
from bioensemble.training.networks.pooling.higher_order import (
    BilinearPool,
    GeneralizedMaxPool,
    NetVladPool,
    matrix_sqrt,
)
from bioensemble.training.networks.pooling.invariant import TurnInvariantHead
from bioensemble.training.networks.pooling.spatial import ConcentricPool, PyramidPool

ONE_TO_FIFTY = torch.arange(1.0, 51).view(1, 1, 5, 10)


def test_the_worked_example_of_spatial_pyramid_pooling():
    pooled = PyramidPool([(2, 3), (1, 1)])(ONE_TO_FIFTY)
    assert pooled.flatten().tolist() == [13, 16, 20, 43, 46, 50, 50]


def test_the_worked_example_of_roi_pooling():
    assert PyramidPool([(2, 3)])(ONE_TO_FIFTY).view(2, 3).tolist() == [[13, 16, 20], [43, 46, 50]]


def test_rings_are_the_centre_the_edges_and_the_corners():
    maps = torch.tensor([[[[1.0, 10, 2], [20, 7, 30], [3, 40, 6]]]])
    assert ConcentricPool(3)(maps).flatten().tolist() == [7, 25, 3]


@pytest.mark.parametrize("size", range(3, 9))
def test_rings_are_never_empty_and_ignore_quarter_turns(size):
    layer, maps = ConcentricPool(size), torch.rand(1, 2, size, size)
    assert_close(layer(torch.ones_like(maps)), torch.ones(1, 2, 3))
    assert_close(layer(maps.rot90(dims=(2, 3))), layer(maps))


@pytest.mark.parametrize("rank", [3, 40])
def test_the_matrix_square_root_agrees_with_an_eigendecomposition(rank):
    vectors = torch.randn(8, rank)
    matrix = vectors @ vectors.T / vectors.square().sum()
    values, basis = torch.linalg.eigh(matrix.double())
    expected = (basis * values.clamp(min=0).sqrt()) @ basis.T
    assert_close(matrix_sqrt(matrix[None])[0], expected.float(), atol=2e-4, rtol=0)


@torch.no_grad()
def test_bilinear_pooling_follows_its_formula():
    layer, maps = BilinearPool(8, width=3), torch.randn(1, 8, 4, 4)
    vectors = layer.project(maps).view(3, 16).numpy()
    root = scipy.linalg.sqrtm(vectors @ vectors.T / 16)[np.triu_indices(3)]
    signed = np.sign(root) * np.sqrt(np.abs(root))
    np.testing.assert_allclose(layer(maps)[0], signed / np.sqrt(np.mean(signed**2)), atol=5e-3)


@torch.no_grad()
def test_netvlad_sums_residuals_from_each_centre():
    layer, maps = NetVladPool(5, width=4, clusters=3), torch.randn(1, 5, 3, 3)
    layer.centres.normal_()
    residuals = torch.zeros(3, 4)
    for vector in layer.project(maps).view(4, 9).T:
        vector = 2 * vector / vector.norm()
        residuals += layer.assign(vector).softmax(0)[:, None] * (vector - layer.centres)
    assert_close(layer(maps).view(3, 4), 2 * residuals / residuals.norm(dim=1, keepdim=True))


@torch.no_grad()
def test_double_attention_starts_as_the_identity_then_gathers_and_distributes():
    block, maps = DoubleAttention(8), torch.randn(1, 8, 3, 3)
    assert torch.equal(block(maps), maps)
    block.expand.weight.normal_()
    features, gather, distribute = block.project(maps).view(3, 2, 9)
    gathered = [(features * attention.softmax(0)).sum(1) for attention in gather]
    shares = distribute[:, 4].softmax(0)
    update = block.expand.weight.view(8, 2) @ (shares[0] * gathered[0] + shares[1] * gathered[1])
    assert_close(block(maps)[0, :, 1, 1], maps[0, :, 1, 1] + update)


@torch.no_grad()
def test_cbam_weighs_channels_and_then_positions():
    pooling = build_head("cbam", channels=32, size=3, classes=2).pooling.eval()
    channel, spatial = pooling[0].channel, pooling[0].spatial
    shared = nn.Sequential(channel.fc1, nn.ReLU(), channel.fc2)
    maps = torch.rand(2, 32, 3, 3)
    once = maps * (shared(maps.mean((2, 3), True)) + shared(maps.amax((2, 3), True))).sigmoid()
    twice = once * spatial.conv(torch.stack([once.mean(1), once.amax(1)], 1)).sigmoid()
    assert_close(pooling(maps), twice.mean((2, 3), True))


@pytest.fixture
def regions():
    """Four regions of unequal size, off the 2 x 2 grid of seeds, each lit in its own channel."""
    maps = torch.zeros(1, 4, 4, 4)
    labels = torch.tensor([[0, 0, 0, 1], [0, 0, 1, 1], [2, 2, 3, 1], [2, 3, 3, 3]])
    return maps.scatter(1, labels[None, None], 8.0), labels


def test_superpixels_follow_the_features_rather_than_the_grid(regions):
    maps, labels = regions
    memberships = superpixel.SuperpixelAveragePool(4).segment(maps.flatten(2).mT / 8)
    assert torch.equal(memberships.argmax(dim=1).view(4, 4), labels)


@pytest.mark.parametrize(
    ("layer", "reduce"),
    [(superpixel.SuperpixelAveragePool, torch.mean), (superpixel.SuperpixelMaxPool, torch.amax)],
)
def test_each_superpixel_is_pooled_and_counts_equally(regions, layer, reduce):
    maps, labels = regions
    maps = maps + 0.5 * torch.randn_like(maps)
    each = [reduce(maps[0][:, labels == label], dim=1) for label in range(4)]
    assert_close(layer(4)(maps)[0], torch.stack(each).mean(dim=0), atol=0.01, rtol=0)


def test_smooth_pooling_takes_the_point_farthest_from_any_edge(regions):
    maps, _ = regions
    marks = torch.zeros(1, 1, 4, 4)
    marks[..., 0, :2] = 1  # The only points of the first region that touch no other.
    memberships = (maps.flatten(2) / 8).log()
    layer = superpixel.SuperpixelSmoothPool(4)
    pooled = layer.pool(marks.flatten(2).mT, memberships, maps.flatten(2).mT)
    assert pooled[0, 0].item() == pytest.approx(1)


@pytest.mark.parametrize(("name", "join"), [("cam", torch.amax), ("cam-sum", torch.sum)])
@torch.no_grad()
def test_each_class_votes_from_the_features_under_its_activation_map(name, join):
    head, maps = build_head(name, channels=6, size=3, classes=4), 5 * torch.randn(1, 6, 3, 3)
    features, votes = maps.view(6, 9), []
    for weights in head.linear.weight:
        activation = weights @ features
        active = (activation - activation.mean()).relu()
        votes.append(head.linear(features @ active / active.sum()).softmax(0))
    assert_close(head(maps)[0].exp(), join(torch.stack(votes), dim=0), atol=5e-3, rtol=0)


@pytest.mark.parametrize("size", [3, 14])
@pytest.mark.parametrize("log_ridge", [-20, 0])
def test_generalised_max_pooling_solves_its_ridge_regression(size, log_ridge):
    layer = GeneralizedMaxPool(size)
    layer.log_ridge.data.fill_(log_ridge)
    maps = torch.randn(1, 6, size, size).relu()
    positions = maps.flatten(2)[0].T.numpy()
    ridge = (0.1 + math.exp(log_ridge)) * (positions**2).sum(axis=1).mean()
    fit = Ridge(ridge, fit_intercept=False).fit(positions, [1] * size**2).coef_
    assert layer(maps)[0].tolist() == pytest.approx(fit / (fit**2).mean() ** 0.5, abs=5e-3)


def test_generalised_max_pooling_counts_a_rare_word_nearly_as_a_frequent_one():
    words = torch.eye(2)[[0] * 8 + [1]].T.reshape(1, 2, 3, 3)
    layer = GeneralizedMaxPool(3)
    layer.log_ridge.data.fill_(-20)
    frequent, rare = layer(words)[0].tolist()
    assert frequent / rare == pytest.approx((8 / 8.1) / (1 / 1.1), rel=1e-4)


def test_ti_pooling_takes_each_channels_largest_mean_over_the_turns():
    head = TurnInvariantHead(torch.nn.Identity(), channels=2, classes=2)
    head.linear = torch.nn.Identity()
    means = torch.tensor([[1.0, 8], [4, 2], [3, 3], [0, 0], [5, -1], [0, -2], [0, -3], [0, -4]])
    maps = means[:, :, None, None] + torch.tensor([-1.0, 0, 1]).expand(3, 3)
    assert head(maps).tolist() == [[4, 8], [5, -1]]
