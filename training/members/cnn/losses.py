"""What fine-tuning minimises. Each takes (N, K) logits, (N,) targets and the (K,) class shares."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]

_SMOOTHING = 0.1


def cross_entropy(logits: Tensor, targets: Tensor, shares: Tensor) -> Tensor:
    """Every image counts the same."""
    return functional.cross_entropy(logits, targets)


def weighted_cross_entropy(logits: Tensor, targets: Tensor, shares: Tensor) -> Tensor:
    """Every class counts the same, and labels are slightly smoothed."""
    # Torch's own class weights would also tilt the smoothing towards the rare classes.
    losses = functional.cross_entropy(logits, targets, reduction="none", label_smoothing=_SMOOTHING)
    return (losses / (shares[targets] * len(shares))).mean()


def quadratic_kappa(logits: Tensor, targets: Tensor, shares: Tensor) -> Tensor:
    """One minus quadratic weighted kappa, on probabilities, for classes that are ordered grades.

    Chance disagreement takes the training set's class shares, so a batch of one class has a loss.
    """
    grades = torch.arange(len(shares), device=logits.device, dtype=logits.dtype)
    costs = (grades[:, None] - grades).square()
    probabilities = logits.softmax(dim=1)
    observed = (costs[targets] * probabilities).sum(dim=1).mean()
    return observed / (shares @ costs @ probabilities.mean(dim=0))


LOSSES: dict[str, Loss] = {
    "cross-entropy": cross_entropy,
    "weighted-cross-entropy": weighted_cross_entropy,
    "kappa": quadratic_kappa,
}
