"""Knowledge distillation (Hinton et al., 2015)."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from cl.data.tasks import Split
from cl.loop import Batch


def distillation(
    student: Tensor, teacher: Tensor, temperature: float = 2.0
) -> Tensor:
    """KL(softmax(teacher / τ) ‖ softmax(student / τ)) for each row."""
    log_q = F.log_softmax(teacher.detach().float() / temperature, dim=-1)
    log_p = F.log_softmax(student.float() / temperature, dim=-1)
    return (log_q.exp() * (log_q - log_p)).sum(-1)


@torch.no_grad()
def targets(
    teach: Callable[[Tensor], list[Tensor]], train: Split, augmented: bool
) -> Callable[[Batch], list[Tensor]]:
    """Return a function that gives a frozen teacher's outputs on a batch.

    Images that are not augmented look the same in every epoch, so their
    outputs are computed once, here.
    """
    if augmented:
        return lambda batch: teach(batch.x)
    chunks = [teach(x) for x, _ in train.chunks()]
    known = [torch.cat(parts) for parts in zip(*chunks, strict=True)]
    return lambda batch: [output[batch.rows] for output in known]
