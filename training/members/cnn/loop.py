"""The loop that fine-tunes one network."""

import contextlib
import functools
import itertools
import math
import time
import traceback
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ....models.runtime.session import release_gpu_memory
from ....system.devices import Device, is_out_of_memory
from ....system.progress import SILENT, Progress
from ...networks.classifier import Classifier
from ..base import LeftOutError
from .augmentation import AUGMENTATIONS, crop, restain
from .losses import LOSSES, Loss
from .memory import reusing_memory
from .settings import CnnSettings
from .tiles import TileBatch, TileDataset

_WARM_UP = 0.2
_SETTLING_BATCHES = 12
_STEPS_PER_CHECK = 20
_SMALLEST_PART = 2
"""Batch norm needs two tiles."""
_LEAST_LOSS_SCALE = 1e-4
"""Each overflow halves it from 65,536, so here float16 has overflowed on nearly every step."""
_HEAD_RATE = 5
"""Under AdamW the last layer starts at zero, so that its noise spoils nothing, and catches up."""


@contextlib.contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Gradients that have all but vanished slow a CPU down severalfold."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Tuner:
    """Holds a network with its optimiser, and takes one step at a time.

    With `side`, it learns from crops of that size. A step only queues work on a GPU, and does not
    wait for it. On leaving its context, the network is on the CPU and the GPU's memory is free.
    """

    def __init__(
        self,
        network: nn.Module,
        member: CnnSettings,
        dataset: TileDataset,
        device: Device,
        side: int | None = None,
        loss: Loss | None = None,
    ) -> None:
        release_gpu_memory()  # What scoring held, which torch cannot use.
        self._network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        for layer in network.modules():
            if isinstance(layer, nn.SiLU):
                layer.inplace = False  # Its gradient needs its input, so autograd would copy it.
        self._member = member
        self._device = device
        self._side = side
        self._loss = loss or LOSSES[member.loss]
        self._dtype = _precision(network, device)
        self._shares = torch.tensor(dataset.class_shares, dtype=torch.float32, device=device)
        self._optimizer = _optimizer(network, member)
        self._scaler = torch.amp.GradScaler(device, enabled=self._dtype == torch.float16)
        self.parts = 1
        """In how many a batch goes through the network. It doubles when memory runs out."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, _error: object, trace: TracebackType | None) -> None:
        traceback.clear_frames(trace)  # They hold a failed step's maps.
        self._optimizer.zero_grad()
        self._optimizer.state.clear()
        self._network.cpu().eval()
        torch.cuda.empty_cache()  # For ONNX Runtime, which scores next. It does nothing on a CPU.

    def step(self, batch: TileBatch, done: float) -> None:
        """Learn from one batch, at the rate that the schedule has when `done` of it is over."""
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor(self._member, done)
        tiles, targets = self._augmented(batch, self._side), self._upload(batch[1])

        def differentiate() -> None:
            loss = self._loss(self._forward(tiles), targets, self._shares)
            self._scaler.scale(loss).backward()

        self._within_memory(differentiate, len(tiles))
        self._scaler.step(self._optimizer)  # It skips a step on which float16 overflowed.
        self._scaler.update()
        self._optimizer.zero_grad()

    def require_sound(self) -> None:
        """Wait for the steps so far, and give up if they have diverged."""
        finite = torch.stack([p.isfinite().all() for p in self._network.parameters()]).all()
        if not finite or self._scaler.get_scale() < _LEAST_LOSS_SCALE:
            raise LeftOutError("it did not converge: its loss is no longer a number")

    @torch.no_grad()
    def settle(self, batches: Iterator[TileBatch]) -> None:
        """Measure batch-norm statistics afresh, on whole tiles: they lag behind the weights."""
        norms = [m for m in self._network.modules() if isinstance(m, nn.BatchNorm2d) and m.training]
        self._network.eval()  # Statistics are to be those of scoring, without dropout's noise.
        if self._dtype == torch.float16:
            self._dtype = torch.float32  # Here nothing would skip an overflow.
        for norm in norms:
            norm.reset_running_stats()
            norm.train().momentum = None  # A plain average over the batches.
        for batch in itertools.islice(batches, _SETTLING_BATCHES if norms else 0):
            tiles = self._augmented(batch)
            self._within_memory(functools.partial(self._forward, tiles), len(tiles))

    def _within_memory(self, work: Callable[[], object], tiles: int) -> None:
        while True:
            try:
                work()
                return
            except Exception as error:
                if not is_out_of_memory(error) or tiles // (2 * self.parts) < _SMALLEST_PART:
                    raise
            self._optimizer.zero_grad()
            self.parts *= 2

    def _upload(self, values: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(values)
        if self._device == "cpu":
            return tensor
        return tensor.pin_memory().to(self._device, non_blocking=True)

    def _augmented(self, batch: TileBatch, side: int | None = None) -> Tensor:
        tiles = self._upload(batch[0])
        tiles = AUGMENTATIONS[self._member.augmentation](crop(tiles, side) if side else tiles)
        if self._member.stain:
            tiles = restain(tiles, self._member.stain)
        return tiles.contiguous(memory_format=torch.channels_last)

    def _forward(self, tiles: Tensor) -> Tensor:
        """Give the whole batch's logits, so that its loss and its step do not depend on `parts`.

        Each part's maps are dropped, and made again for its gradient. Only batch norm sees a part.
        """
        if self.parts == 1:
            return self._logits(tiles)
        parts = tiles.tensor_split(min(self.parts, len(tiles)))
        return torch.cat([checkpoint(self._logits, part, use_reentrant=False) for part in parts])

    def _logits(self, tiles: Tensor) -> Tensor:
        with torch.autocast(self._device, self._dtype, enabled=self._dtype != torch.float32):
            logits: Tensor = self._network(tiles)
        return logits.float()


@reusing_memory()
@_flushing_denormals()
def fine_tune(
    network: nn.Module,
    member: CnnSettings,
    dataset: TileDataset,
    *,
    device: Device,
    seed: int,
    side: int | None = None,
    loss: Loss | None = None,
    seconds: float = math.inf,
    label: str = "",
    progress: Progress = SILENT,
) -> bool:
    """Tune in place and leave the network on the CPU. Return whether every epoch ran.

    When `seconds` would not suffice, the whole schedule is compressed into them, so the rate still
    falls to zero and the network is usable. `loss` takes the place of the member's own.
    """
    random, size = np.random.default_rng(seed), member.batch_size
    epochs = dataset.epochs(member)
    steps = epochs * dataset.batches_per_epoch(size)
    with (
        dataset.decoding_once() as tiles,
        Tuner(network, member, tiles, device, side, loss) as tuner,
    ):
        batches = (batch for _ in range(epochs) for batch in tiles.epoch(size, random))
        start, finished = time.monotonic(), True
        for step, batch in enumerate(progress.track(batches, total=steps, label=label)):
            by_clock = (time.monotonic() - start) / max(seconds, 1e-3)
            if by_clock >= 1:
                finished = False
                break
            tuner.step(batch, max((step + 0.5) / steps, by_clock))
            if step % _STEPS_PER_CHECK == 0:
                tuner.require_sound()
        tuner.require_sound()
        tuner.settle(tiles.epoch(size, random))
    if tuner.parts > 1:
        progress.say(f"{label} was short of memory, and took each batch in {tuner.parts} parts.")
    return finished


def rate_factor(member: CnnSettings, done: float) -> float:
    """SGD keeps its rate, as in the paper. AdamW warms up and then anneals along a cosine."""
    if member.optimizer == "sgd":
        return 1.0
    if done < _WARM_UP:
        return done / _WARM_UP
    return (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2


def _optimizer(network: nn.Module, member: CnnSettings) -> torch.optim.Optimizer:
    last = network.class_parameters() if isinstance(network, Classifier) else []
    last = last if member.optimizer == "adamw" else []
    for parameter in last:
        nn.init.zeros_(parameter)
    tuned = [p for p in network.parameters() if p.requires_grad and all(p is not q for q in last)]
    rate = member.learning_rate
    # Decay would drag biases, norms' gains and pooling exponents towards zero.
    groups: list[dict[str, Any]] = [
        {"params": [p for p in tuned if p.ndim > 1], "peak": rate},
        {"params": [p for p in tuned if p.ndim <= 1], "peak": rate, "weight_decay": 0.0},
        {"params": last, "peak": rate * _HEAD_RATE},
    ]
    if member.optimizer == "sgd":  # Fused, it would have no momentum after a skipped first step.
        return torch.optim.SGD(groups, member.learning_rate, momentum=0.9, weight_decay=1e-4)
    return torch.optim.AdamW(groups, member.learning_rate, weight_decay=0.05, fused=True)


def _precision(network: nn.Module, device: Device) -> torch.dtype:
    """Choose half precision only where the hardware has it: emulated, it is slower than float32."""
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    # On a CPU, depthwise convolutions train more slowly in bfloat16 even with its instructions.
    depthwise = any(isinstance(m, nn.Conv2d) and m.groups > 1 for m in network.modules())
    native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native and not depthwise else torch.float32
