"""Incremental Moment Matching (Lee et al., 2017)."""

from dataclasses import replace

import torch
from torch import Tensor

from cl.data.tasks import Task
from cl.loop import Batch
from cl.methods.base import Method, Predictor
from cl.methods.regularization.ewc import fisher
from cl.methods.regularization.importance import Weights
from cl.methods.regularization.penalty import copy_weights
from cl.models.network import Network
from cl.settings import Weight


class MeanIMM(Method):
    """Keep the weights θ_j after each task j, and test their mean.

    Training goes on from the unmerged weights θ*, with the loss
    cross-entropy + λ ‖θ − θ*‖², so that the models stay close enough to
    be averaged. λ is `strength`; the search leaves it alone.

    Batch norm's running statistics belong to the weights that gave them,
    so they are kept and averaged too.
    """

    name = "mean-imm"
    title = "mean-IMM"
    family = "prior-focused"
    #: λ, the pull towards the previous task's weights.
    strength: Weight = 0.01
    #: True also pulls a new head towards its random start, as the survey does.
    pull_head: bool = False

    def setup(self, model: Network) -> None:
        self.models: list[Weights] = []

    def begin_task(self, model: Network, task: Task) -> None:
        if self.pull_head:
            heads = model.heads.named_parameters("heads")
            self._heads = {name: w.detach().clone() for name, w in heads}

    def shared_training(self, task: int) -> str:
        heads = " with the head" if self.pull_head else ""
        return f"pulled by {self.strength}{heads}" if task else "plain"

    @torch.no_grad()
    def before_step(self, model: Network, batch: Batch) -> None:
        anchor = self.models[-1] if self.models else {}
        if anchor and self.pull_head:
            anchor = self._heads | anchor
        for name, weight in model.named_parameters():
            if name in anchor and weight.grad is not None:
                drift = weight - anchor[name]
                weight.grad.add_(drift, alpha=2 * self.strength)

    def end_task(self, model: Network, task: Task) -> None:
        statistics = {
            name: buffer.clone()
            for name, buffer in model.named_buffers()
            if name.endswith(("running_mean", "running_var"))
        }
        self.models.append(copy_weights(model) | statistics)

    def merged(self, name: str) -> Tensor:
        """θ = (1/t) Σ_j θ_j."""
        return _across(self.models, name).mean(0)

    def predictor(self, model: Network, task: int) -> Predictor:
        weights = {name: self.merged(name) for name in self.models[-1]}
        return lambda x: torch.func.functional_call(model, weights, (x, task))


class ModeIMM(MeanIMM):
    """As mean-IMM, but weigh each θ_j by its Fisher information F_j."""

    name = "mode-imm"
    title = "mode-IMM"
    #: False squares each batch's gradient, as the survey does.
    per_sample: bool = True
    #: True adds the validation images' Fisher information, as the survey
    #: does. That of memorised training images is close to zero.
    with_validation: bool = False

    def setup(self, model: Network) -> None:
        super().setup(model)
        self.fishers: list[Weights] = []

    def end_task(self, model: Network, task: Task) -> None:
        super().end_task(model, task)
        found = self._fisher(model, task)
        if self.with_validation:
            unseen = self._fisher(model, replace(task, train=task.val))
            found = {name: found[name] + unseen[name] for name in found}
        self.fishers.append(found)

    def _fisher(self, model: Network, task: Task) -> Weights:
        chunk = self.settings.batch_size
        return fisher(model, task, "sampled", self.per_sample, chunk)

    def merged(self, name: str) -> Tensor:
        """θ = Σ_j F_j θ_j / Σ_j F_j."""
        if name not in self.fishers[-1]:  # A statistic has no gradient.
            return super().merged(name)
        precision = _across(self.fishers, name) + 1e-8
        weighted = precision * _across(self.models, name)
        return weighted.sum(0) / precision.sum(0)


def _across(tasks: list[Weights], name: str) -> Tensor:
    """Stack one weight's values from every task that had it."""
    return torch.stack([task[name] for task in tasks if name in task])
