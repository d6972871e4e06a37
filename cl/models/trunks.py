"""The MLP and the survey's four convolutional trunks.

A trunk is any `nn.Module` that maps normalised images to a row of features
each. Some methods need more of it:

- `conv_features(x)` gives the flattened output of the lower part, and
  `dense(f)` takes that to the features (EBLL, iCaRL).
- `gate_points()` lists the layers, which form a chain, and `trunk(x, gates)`
  scales each one's output units by a vector (HAT).
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cl.errors import Error
from cl.settings import Settings

#: The channels of each convolution in the four stages, each of which ends
#: in a 2x2 max-pool; then the units of the two hidden layers.
CONVNETS = {
    "small": ([[64], [64], [64, 64], [128, 128]], 128),
    "base": ([[64], [64], [128, 128], [256, 256]], 512),
    "wide": ([[64], [128], [256, 256], [512, 512]], 512),
    "deep": ([[64], [64] * 6, [128] * 6, [256] * 6], 512),
}
#: The most activations in a layer for one part of a batch.
PART = 3 * 2**21


class Block(nn.Module):
    """A layer, then perhaps a max-pool, a ReLU, and perhaps dropout."""

    def __init__(
        self,
        layer: nn.Conv2d | nn.Linear,
        pool: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.layer, self.pool, self.dropout = layer, pool, dropout

    def forward(self, x: Tensor, gate: Tensor | None = None) -> Tensor:
        if isinstance(self.layer, nn.Linear):
            x = x.flatten(1)
        x = self.activate(self.layer(x))
        if gate is not None:
            x = x * (gate[:, None, None] if x.ndim == 4 else gate)
        return x

    def activate(self, x: Tensor) -> Tensor:
        # Pooling first gives the same result from a quarter of the ReLUs.
        x = F.relu(F.max_pool2d(x, 2) if self.pool else x)
        return F.dropout(x, self.dropout, self.training)


class Stack(nn.Module):
    """A chain of blocks. The first `lower` give the `conv_features`."""

    def __init__(
        self, blocks: Sequence[Block], lower: int, compiled: bool = False
    ) -> None:
        super().__init__()
        self.blocks, self.lower = nn.ModuleList(blocks), lower
        self.compiled = compiled

    def forward(
        self, x: Tensor, gates: Sequence[Tensor] | None = None
    ) -> Tensor:
        gates = gates or ()
        features = self.conv_features(x, gates[: self.lower])
        return self.dense(features, gates[self.lower :])

    def conv_features(self, x: Tensor, gates: Sequence[Tensor] = ()) -> Tensor:
        fuse = self.compiled and x.is_cuda and torch.is_autocast_enabled()
        chain = _compiled_chain if fuse else _chain_in_parts
        return chain(list(self.blocks)[: self.lower], x, gates).flatten(1)

    def dense(self, features: Tensor, gates: Sequence[Tensor] = ()) -> Tensor:
        return _chain(list(self.blocks)[self.lower :], features, gates)

    def gate_points(self) -> list[nn.Conv2d | nn.Linear]:
        return [m.layer for m in self.blocks if isinstance(m, Block)]


def _chain(
    blocks: Sequence[nn.Module], x: Tensor, gates: Sequence[Tensor]
) -> Tensor:
    for depth, block in enumerate(blocks):
        x = block(x, gates[depth] if gates else None)
    return x


def _chain_in_parts(
    blocks: Sequence[Any], x: Tensor, gates: Sequence[Tensor]
) -> Tensor:
    """On a CPU, the first layers take a large batch in parts.

    Whole, their activations would be mapped anew at each step, and be too
    large for the processor's cache. The later layers have few activations
    and many weights, so they are faster with the whole batch at once.
    """
    if not (x.is_cpu and blocks and isinstance(blocks[0].layer, nn.Conv2d)):
        return _chain(blocks, x, gates)
    sizes, pixels = [], x.shape[-2] * x.shape[-1]
    for block in blocks:
        each = block.layer.out_channels * pixels
        if len(x) * each <= 2 * PART:
            break
        sizes.append(each)
        pixels //= 4 if block.pool else 1
    if large := len(sizes):
        parts = x.split(max(1, PART // max(sizes)))
        x = torch.cat([_chain(blocks[:large], part, gates) for part in parts])
    return _chain(blocks[large:], x, gates[large:])


def _compiled_chain(
    blocks: Sequence[nn.Module], x: Tensor, gates: Sequence[Tensor]
) -> Tensor:
    """Fuse each bias, max-pool and ReLU, which outlast a GPU's convolutions.

    One graph serves every batch size. A worker needs several for each
    network that it meets, which is more than PyTorch allows by default.
    """
    x = x.contiguous(memory_format=torch.channels_last)
    torch._dynamo.maybe_mark_dynamic(x, 0)
    with torch._dynamo.config.patch(recompile_limit=64):
        return _compiler()(blocks, x, gates)


@cache
def _compiler() -> Callable[..., Tensor]:
    return torch.compile(_chain)


def mlp(shape: Sequence[int], settings: Settings) -> Stack:
    """Two hidden layers. The first stands in for the convolutions."""
    inputs, units = torch.Size(shape).numel(), settings.hidden or 100
    blocks = _hidden(inputs, units, settings.dropout)
    return initialised(Stack(blocks, lower=1), settings.init)


def convnet(name: str, shape: Sequence[int], settings: Settings) -> Stack:
    """One of the survey's VGG-style networks, with no batch norm."""
    stages, units = CONVNETS[name]
    if len(shape) != 3 or min(shape[1:]) < 16:
        raise Error(
            f"The {name} model needs images of at least 16x16 pixels. "
            "Raise image_size, or use the mlp model."
        )
    channels, height, width = shape
    blocks = []
    for stage in stages:
        for number, full in enumerate(stage, start=1):
            out = max(1, round(full * settings.width))
            conv = nn.Conv2d(channels, out, 3, padding=1)
            blocks.append(Block(conv, pool=number == len(stage)))
            channels = out
    inputs = channels * (height // 16) * (width // 16)
    hidden = _hidden(inputs, settings.hidden or units, settings.dropout)
    compiled = settings.compile == "auto" and bool(find_spec("triton"))
    trunk = Stack(blocks + hidden, len(blocks), compiled)
    return initialised(trunk, settings.init)


def _hidden(inputs: int, units: int, dropout: float) -> list[Block]:
    return [
        Block(nn.Linear(size, units), dropout=dropout)
        for size in (inputs, units)
    ]


def initialised(trunk: Stack, init: str) -> Stack:
    """Redraw PyTorch's own first weights, as the setting `init` says."""
    if init == "torch":
        return trunk
    for layer in trunk.gate_points():
        if init == "kaiming":
            nn.init.kaiming_normal_(layer.weight)
        elif isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
        else:
            nn.init.normal_(layer.weight, std=0.01)
        assert layer.bias is not None
        nn.init.zeros_(layer.bias)
    return trunk
