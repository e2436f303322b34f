"""The loop that trains every network: quick on any processor, and able to resume."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from time import monotonic
from timeit import repeat
from typing import NamedTuple

import numpy as np
import torch

from .checkpoints import load, store

_CHECKPOINT_SECONDS = 120
_WARM_UP = 50  # steps


@cache
def find_quickest_type() -> torch.dtype:
    """Return bfloat16 where the processor has it; elsewhere it is ten times slower than float32."""

    def time(dtype: torch.dtype) -> float:
        matrix = torch.ones(384, 384, dtype=dtype)
        return min(repeat(lambda: matrix @ matrix, number=1, repeat=20))

    return min([torch.bfloat16, torch.float32], key=time)


def quick_precision() -> torch.autocast:
    return torch.autocast("cpu", enabled=find_quickest_type() is torch.bfloat16)


class Muon(torch.optim.Optimizer):
    """Momentum, made nearly orthogonal. PyTorch's own always computes in bfloat16."""

    def __init__(self, matrices: list, lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            x = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.1), 0.9)
            x = (x / (x.norm() + 1e-7)).to(find_quickest_type())
            is_tall = len(x) > x.shape[1]
            x = x.T if is_tall else x
            for _ in range(3):  # Newton-Schulz
                gram = x @ x.T
                x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(x.T if is_tall else x, alpha=group["lr"])


class Round(NamedTuple):
    """One of a network's rounds of training, each of which goes on from the last."""

    name: str
    n_steps: int
    rate: float
    shares: dict[str, float]  # of the kinds of faces that `Viewer.draw_rows` knows
    stress: float = 1  # how much more its hard cases count in the loss


@dataclass(frozen=True)
class Trainer:
    """Runs one stage's optimisations, and keeps their checkpoints."""

    folder: Path
    rng: np.random.Generator  # all that the batches are drawn with
    share: float = 1  # of the steps, for a trial run

    def minimise(
        self,
        name: str,
        net: torch.nn.Module,
        losses: Callable[[], dict[str, torch.Tensor]],
        n_steps: int,
        rate: float = 1,
    ) -> None:
        """Minimise the sum of `losses()`, which draws its own batch, and print progress."""
        n_steps, path = max(10, round(self.share * n_steps)), self.folder / f"{name}.checkpoint"
        optimisers = net.make_optimisers(rate)
        groups = [(group, group["lr"]) for o in optimisers for group in o.param_groups]
        n_done = self._resume(path, [net, *optimisers]) if path.exists() else 0
        net.train()
        start = saved = monotonic()
        recent = []
        for step in range(n_done + 1, n_steps + 1):
            parts = losses()
            net.zero_grad()
            sum(parts.values()).backward()
            for group, highest in groups:
                group["lr"] = highest * min(step / _WARM_UP, 1.3 * (1 - (step - 1) / n_steps), 1)
            for optimiser in optimisers:
                optimiser.step()
            recent.append([part.item() for part in parts.values()])
            if step % max(1, n_steps // 20) == 0:
                means = dict(zip(parts, np.mean(recent, axis=0).round(4).tolist(), strict=True))
                print(f"{name} {step}/{n_steps}, {monotonic() - start:.0f} s: {means}", flush=True)
                recent = []
            if step == n_steps or monotonic() - saved > _CHECKPOINT_SECONDS:
                states = [part.state_dict() for part in (net, *optimisers)]
                store((step, states, self.rng.bit_generator.state, torch.get_rng_state()), path)
                saved = monotonic()
        net.eval()

    def _resume(self, path: Path, parts: list) -> int:
        step, states, self.rng.bit_generator.state, torch_state = load(path)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        torch.set_rng_state(torch_state)
        return step
