"""Keep a generator of all the tasks so far, in place of stored images."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from cl.data.tasks import Task, as_float
from cl.errors import Diverged, Error
from cl.loop import Batch, fit
from cl.methods.base import Method
from cl.methods.replay.vae import VAE
from cl.models.network import Network
from cl.settings import Count, Fraction, Positive, Settings


class SelfReplay(Method):
    """How a generator learns: from new images, and from its old self.

    Loss = (1 − ρ) × its loss on the new images + ρ × its loss on as many
    that the old generator draws.
    """

    def __init__(self, old: VAE, rho: float, solver: Network) -> None:
        self._old, self._rho, self._solver = old, rho, solver

    def loss(self, model: Any, batch: Batch) -> Tensor:
        if not self._rho:
            return model.loss(batch.x).mean()
        x = torch.cat([batch.x, self._old.sample(len(batch.x))])
        new, replayed = model.loss(x).chunk(2)
        return (1 - self._rho) * new.mean() + self._rho * replayed.mean()

    def logits(self, model: Any, x: Tensor, task: int) -> Tensor:
        """To validate: does the solver recognise a rebuilt image?"""
        return self._solver(model.decode(model.encode(x)[0]), task)


class Generating(Method):
    """After each task, teaches it to `generator` and freezes a `teacher`."""

    #: ρ, the weight of the replayed loss. None means 1 − 1/t on task t,
    #: so that every task counts alike.
    replay_weight: Fraction | None = None
    #: The length of the VAE's code.
    latents: Count = 100
    #: The width of its hidden layers.
    generator_hidden: Count = 400
    #: The VAE's passes over a task; None for as many as `epochs`.
    generator_epochs: Count | None = None
    #: The VAE's learning rate. It always trains with Adam.
    generator_lr: Positive = 1e-3

    def setup(self, model: Network) -> None:
        # The images' shape is not yet known, but a resume loads into this.
        self.generator = self._untrained((1,), model)
        self.rebuilt: float | None = None

    def _untrained(self, shape: tuple[int, ...], model: Network) -> VAE:
        vae = VAE(shape, self.generator_hidden, self.latents)
        return vae.to(model.mean.device)

    def rho(self, task: int) -> float:
        """ρ for the task with this index, which counts from 0."""
        if task == 0 or self.replay_weight is None:
            return task / (task + 1)
        return self.replay_weight

    def begin_task(self, model: Network, task: Task) -> None:
        low, high = as_float(task.train.sample(256, seed=0).x).aminmax()
        if low < -0.01 or high > 1.01:
            raise Error(
                f"{self.name} generates values in [0, 1], but those of task "
                f"{task.index + 1} run from {low:.3g} to {high:.3g}. Scale "
                "them to that range, or use a method that stores images."
            )

    def end_task(self, model: Network, task: Task) -> None:
        self.teacher = model.frozen()
        self.train_generator(model, task)

    def train_generator(self, model: Network, task: Task) -> None:
        if task.index == 0:
            shape = tuple(task.train.x.shape[1:])
            self.generator = self._untrained(shape, model)
        old, rho = deepcopy(self.generator), self.rho(task.index)
        replay = SelfReplay(old, rho, self.teacher)
        settings = Settings(
            seed=self.settings.seed,
            batch_size=self.settings.batch_size,
            precision=self.settings.precision,
            epochs=self.generator_epochs or self.settings.epochs,
            optimizer="adam",
            lr=self.generator_lr,
        )
        try:
            self.rebuilt = fit(self.generator, replay, task, settings)
        except Diverged:
            raise Diverged(
                f"The generator diverged on task {task.index + 1}. Lower "
                "`generator_lr`."
            ) from None

    def diagnostics(self, model: Network) -> dict[str, Any]:
        return {"rebuilt_accuracy": self.rebuilt}
