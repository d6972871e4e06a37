"""Encoder Based Lifelong Learning (Rannen et al., 2017)."""

from dataclasses import replace
from itertools import product

import torch.nn.functional as F
from torch import Tensor

from cl.data.tasks import Task
from cl.loop import Batch
from cl.methods.regularization.autoencoder import Encoder, train_encoder
from cl.methods.regularization.lwf import LwF
from cl.models.network import Network
from cl.settings import Count, Optimizer, Positive, Settings, Weight


class EBLL(LwF):
    """LwF that also holds on to the features that each old task needs.

    After task j, an encoder e_j learns a short code for the convolutional
    features f. Loss = LwF's + α Σ_j MSE(e_j(f), e_j(teacher's f)).
    """

    #: α, the weight of the penalty on the codes.
    code_strength: Weight = 1.0
    #: The code lengths to choose among.
    code_sizes: tuple[Count, ...] = (100,)
    #: The weights β of the reconstruction error to choose among.
    code_betas: tuple[Weight, ...] = (0.1,)
    #: The most passes that an autoencoder makes over its task.
    code_epochs: Count = 5
    #: Its optimiser.
    code_optimizer: Optimizer = "adam"
    #: Its learning rates to choose among.
    code_rates: tuple[Positive, ...] = (1e-3,)
    decays = ("strength", "code_strength")
    needs_trunk = ("conv_features", "dense")

    def setup(self, model: Network) -> None:
        self.encoders: list[Encoder] = []

    def codes(self, f: Tensor) -> list[Tensor]:
        return [F.linear(f, w, b).sigmoid() for w, b in self.encoders]

    def teach(self, x: Tensor) -> list[Tensor]:
        f = self.teacher.conv_features(x)
        old = self.teacher.old_logits(self.teacher.dense(f), self.teacher.seen)
        return self.codes(f) + old

    def loss(self, model: Network, batch: Batch) -> Tensor:
        wanted = self._targets(batch) if batch.task > 0 else []
        codes, logits = wanted[: batch.task], wanted[batch.task :]
        f = model.conv_features(batch.x)
        loss = self.lwf_loss(model, model.dense(f), batch, logits)
        for code, old_code in zip(self.codes(f), codes, strict=True):
            loss = loss + self.code_strength * F.mse_loss(code, old_code)
        return loss

    def end_task(self, model: Network, task: Task) -> None:
        super().end_task(model, task)
        settings = Settings(
            seed=self.settings.seed,
            batch_size=self.settings.batch_size,
            precision=self.settings.precision,
            optimizer=self.code_optimizer,
            epochs=self.code_epochs,
            schedule="plateau",
            drop_factor=1,
            stop_after=6,
        )
        grid = [
            (size, beta, replace(settings, lr=lr))
            for size, beta, lr in product(
                self.code_sizes, self.code_betas, self.code_rates
            )
        ]
        self.encoders.append(train_encoder(self.teacher, task, grid))
