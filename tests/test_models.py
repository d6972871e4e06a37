import pytest
import torch
from support import TRAINING, flat, run

import cl
from cl.models import MODELS

SIZES = {"small": 612_800, "base": 3_505_728, "wide": 8_958_336}
SIZES["deep"] = 6_641_024


@pytest.mark.parametrize("name", SIZES)
def test_full_width_trunks_have_the_surveys_sizes(name):
    trunk = MODELS[name]((3, 64, 64), cl.Settings())
    assert sum(w.numel() for w in trunk.parameters()) == SIZES[name]


def test_the_surveys_initialisation():
    layers = MODELS["base"](
        (3, 64, 64), cl.Settings(init="survey")
    ).gate_points()
    expected = (2 / (9 * 128)) ** 0.5
    assert layers[2].weight.std().item() == pytest.approx(expected, rel=0.02)
    assert layers[-1].weight.std().item() == pytest.approx(0.01, rel=0.02)


def test_a_mixed_batch_gets_each_images_own_head():
    model = cl.Network(torch.nn.Identity(), 4, [2, 5, 3])
    model.seen, x = 3, torch.randn(3, 4)
    mixed = model(x, torch.tensor([2, 0, 1])).softmax(1)
    for row, task in enumerate([2, 0, 1]):
        alone = model(x, task)[row].softmax(0)
        assert torch.allclose(mixed[row, : len(alone)], alone)


@pytest.mark.parametrize("name", TRAINING)
@pytest.mark.parametrize("model", SIZES)
def test_every_method_trains_every_convnet_or_refuses(name, model):
    options = {"model": model, "tasks": 2, "images": 16, "dropout": 0.1}
    if name == "den":
        with pytest.raises(cl.Error, match="mlp model only"):
            run(name, **options)
        return
    trained = flat(run(name, **options).model.trunk)
    same_shape = "pnn" if name == "pnn" else "finetuning"
    untouched = flat(run(same_shape, lr=1e-30, **options).model.trunk)
    assert trained.isfinite().all() and (trained != untouched).sum() > 100


def test_a_batch_in_parts_has_the_whole_batchs_gradient(monkeypatch):
    from cl.models import trunks

    trunk = trunks.convnet("base", (3, 16, 16), cl.Settings(width=0.1))
    x, calls = torch.rand(10, 3, 16, 16), []
    trunk.blocks[0].register_forward_hook(lambda *_: calls.append(1))

    def gradients():
        return torch.autograd.grad(trunk(x).square().sum(), trunk.parameters())

    whole = gradients()
    monkeypatch.setattr(trunks, "PART", 3 * 6 * 16 * 16)
    torch.testing.assert_close(gradients(), whole, rtol=1e-4, atol=1e-4)
    assert len(calls) == 1 + 4


def test_only_the_large_layers_take_parts_and_each_keeps_its_gate(monkeypatch):
    from cl.models import trunks

    trunk = trunks.convnet("base", (3, 32, 32), cl.Settings(width=0.1))
    x, batches = torch.rand(20, 3, 32, 32), [[] for _ in range(3)]
    gates = [torch.rand(len(layer.weight)) for layer in trunk.gate_points()]
    whole = trunk(x, gates)
    for block, seen in zip(trunk.blocks, batches, strict=False):
        block.register_forward_hook(
            lambda _, __, out, seen=seen: seen.append(len(out))
        )
    monkeypatch.setattr(trunks, "PART", 2 * 6 * 32 * 32)
    torch.testing.assert_close(trunk(x, gates), whole)
    assert batches == [[2] * 10, [2] * 10, [20]]
