"""EWC, SI, MAS and IMM against closed forms and one-at-a-time loops."""

import pytest
import torch
import torch.nn.functional as F
from support import DEVICE, Learner, NormTrunk, run
from torch import nn
from torch.testing import assert_close

import cl
from cl.methods import EWC, MAS, SI


def softmax_regression(count=50):
    """A bare linear head on five inputs: logits = W x + b."""
    model = cl.Network(nn.Identity(), 5, [3], "domain").to(DEVICE)
    data = cl.Split(torch.randn(count, 5), torch.arange(count) % 3).to(DEVICE)
    return model, cl.Task(0, data, data)


def measured(method, model, task, batch_size):
    method.attach(model, cl.Settings(batch_size=batch_size))
    return method.measure(model, task)["heads.0.weight"]


@pytest.mark.parametrize("chunk", [1, 7, 64])
@pytest.mark.parametrize("labels", ["true", "predicted"])
def test_ewc_has_the_closed_form_of_softmax_regression(chunk, labels):
    model, task = softmax_regression()
    x, p = task.train.x, model(task.train.x, 0).softmax(1).detach()
    y = task.train.y if labels == "true" else p.argmax(1)
    expected = ((p - F.one_hot(y, 3)) ** 2).T @ x**2 / len(x)
    found = measured(EWC(fisher_labels=labels), model, task, chunk)
    assert_close(found, expected)


def test_sampled_labels_estimate_the_true_fisher():
    model, task = softmax_regression(20_000)
    x, p = task.train.x, model(task.train.x, 0).softmax(1).detach()
    expected = (p * (1 - p)).T @ x**2 / len(x)
    found = measured(EWC(fisher_labels="sampled"), model, task, 5000)
    assert_close(found, expected, rtol=0.08, atol=0)


@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_mas_has_the_closed_form_of_a_linear_map(chunk):
    model, task = softmax_regression()
    x, z = task.train.x, model(task.train.x, 0).detach()
    expected = 2 * z.abs().T @ x.abs() / len(x)
    assert_close(measured(MAS(), model, task, chunk), expected)


def test_the_surveys_conventions_sum_a_batch_first():
    model, task = softmax_regression()
    x, z = task.train.x, model(task.train.x, 0).detach()
    error = z.softmax(1) - F.one_hot(task.train.y, 3)
    halves = slice(25), slice(25, 50)
    ewc = sum((error[b].T @ x[b]) ** 2 for b in halves) / 50
    mas = sum((2 * z[b].T @ x[b] / 25).abs() for b in halves) / 2
    assert_close(measured(EWC(per_sample=False), model, task, 25), ewc)
    assert_close(measured(MAS(per_sample=False), model, task, 25), mas)


@pytest.mark.parametrize("name", ["ewc", "mas"])
@pytest.mark.parametrize("model", ["mlp", "base", NormTrunk()])
@pytest.mark.parametrize("scenario", ["task", "class"])
def test_importance_equals_a_loop_over_single_images(name, model, scenario):
    learner = Learner(
        name, model=model, scenario=scenario, dropout=0.3, batch_size=27
    ).learn(0, 1)
    network, task = learner.model.eval(), learner.tasks[1]
    weights = network.shared_parameters()
    expected = {key: torch.zeros_like(w) for key, w in weights.items()}
    for x, y in zip(task.train.x, task.train.y, strict=True):
        z = network(x[None], 1)[0]
        value = z.log_softmax(0)[y] if name == "ewc" else z @ z
        gradients = torch.autograd.grad(value, list(weights.values()))
        for key, g in zip(weights, gradients, strict=True):
            expected[key] += (g**2 if name == "ewc" else g.abs()) / 64
    found = learner.method.measure(network.train(), task)
    assert_close(found, expected, rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("name", ["ewc", "si", "mas"])
def test_moving_one_weight_gives_the_penalty_of_the_formula(name):
    learner = Learner(name, strength=3.0).learn(0)
    model, method, batch = learner.model, learner.method, learner.begin(1)
    key = "trunk.blocks.1.layer.bias"
    omega, place = method.importance[key].max(0)
    assert omega > 0 and method.penalty(model) == 0
    model.get_parameter(key).data[place] += 0.5
    assert_close(method.penalty(model), 3 * omega * 0.5**2)
    for weight in model.parameters():
        weight.grad = torch.zeros_like(weight)
    method.before_step(model, batch)
    assert_close(model.get_parameter(key).grad[place], 2 * 3 * omega * 0.5)
    assert sum(w.grad.count_nonzero() for w in model.parameters()) == 1


@pytest.mark.parametrize("name", ["ewc", "si", "mas"])
def test_importances_add_up_over_tasks(name):
    learner = Learner(name).learn(0)
    first = dict(learner.method.importance)
    learner.learn(1)
    second = learner.method.measure(learner.model, learner.tasks[1])
    expected = {key: first[key] + second[key] for key in first}
    assert_close(learner.method.importance, expected)


def test_sis_integrals_add_up_to_the_fall_in_the_task_loss_alone():
    class Quadratic(SI):
        def loss(self, model, batch):
            return ((model(batch.x, 0) - 1) ** 2).mean()

    model, task = softmax_regression()
    method = Quadratic(strength=1.0, damping=0.1)
    settings = cl.Settings(lr=0.002, epochs=300, weight_decay=0.1)
    method.attach(model, settings)
    weights = model.shared_parameters()
    start = {key: w.detach().clone() for key, w in weights.items()}
    # A live penalty, which must stay out of the integral.
    method.anchor = {key: w + 1 for key, w in start.items()}
    method.importance = {key: torch.ones_like(w) for key, w in start.items()}
    method.begin_task(model, task)
    before = method.loss(model, task.train)
    cl.fit(model, method, task, settings)
    fall = before - method.loss(model, task.train)
    assert fall.abs() > 0.1
    total = sum(path.sum() for path in method.path.values())
    assert_close(total, fall, rtol=0.03, atol=0)
    for key, omega in method.measure(model, task).items():
        distance = (weights[key] - start[key]) ** 2
        assert_close(omega * (distance + 0.1), method.path[key].relu())


@pytest.mark.parametrize("name", ["mean-imm", "mode-imm"])
def test_imm_predicts_with_the_minimum_of_the_summed_quadratics(name):
    learner, thetas, fishers = Learner(name), [], []
    for task in learner.tasks:
        learner.learn(task.index)
        thetas.append(learner.model.frozen().trunk.state_dict())
    model, merged = learner.model, learner.model.frozen()
    for key, weight in merged.trunk.named_parameters():
        values = torch.stack([theta[key] for theta in thetas]).double()
        fishers = torch.ones_like(values)
        if name == "mode-imm":
            stored = [f[f"trunk.{key}"] for f in learner.method.fishers]
            fishers = torch.stack(stored).double() + 1e-8
        # Weighted least squares, one small problem a weight.
        root = fishers.sqrt().movedim(0, -1)[..., None].cpu()
        target = root * values.movedim(0, -1)[..., None].cpu()
        weight.copy_(torch.linalg.lstsq(root, target).solution[..., 0, 0])
    x = learner.tasks[0].val.x
    found = learner.method.predictor(model, 0)(x)
    assert_close(found, merged(x, 0), rtol=1e-4, atol=1e-4)
    assert (found - model(x, 0)).abs().max() > 0.01


@pytest.mark.parametrize("pull_head", [False, True])
def test_imm_pulls_a_new_head_to_its_start_if_asked(pull_head):
    model = cl.Network(nn.Linear(3, 4), 4, [2, 2], "task").to(DEVICE)
    method = cl.methods.MeanIMM(strength=0.3, pull_head=pull_head)
    method.attach(model, cl.Settings())
    split = cl.Split(torch.randn(4, 3), torch.arange(4) % 2).to(DEVICE)
    method.end_task(model, cl.Task(0, split, split))
    method.begin_task(model, cl.Task(1, split, split))
    for weight in [*model.trunk.parameters(), *model.heads[1].parameters()]:
        weight.data += 2
        weight.grad = torch.zeros_like(weight)
    method.before_step(model, None)
    slope = 1.2  # Of 0.3 d² at d = 2.
    for part, wanted in (
        (model.trunk, slope),
        (model.heads[1], slope * pull_head),
    ):
        for weight in part.parameters():
            assert_close(weight.grad, torch.full_like(weight, wanted))


def test_mode_imm_stores_the_fisher_information():
    """For a softmax's biases it is p (1 − p), whatever the true labels are."""
    model = cl.Network(nn.Identity(), 1, [3], "domain").to(DEVICE)
    p = torch.tensor([0.6, 0.3, 0.1], device=DEVICE)
    model.heads[0].bias.data = p.log()
    split = cl.Split(torch.zeros(4000, 1), torch.full((4000,), 2)).to(DEVICE)
    method = cl.methods.ModeIMM()
    method.attach(model, cl.Settings(batch_size=1000))
    method.end_task(model, cl.Task(0, split, split))
    found = method.fishers[0]["heads.0.bias"]
    assert_close(found, p * (1 - p), atol=0.015, rtol=0)


@pytest.mark.parametrize("with_validation", [False, True])
def test_mode_imm_adds_the_validation_images_if_asked(with_validation):
    """Each split counts as a whole, whatever its size."""
    model = cl.Network(nn.Identity(), 1, [2], "domain").to(DEVICE)
    model.heads[0].weight.data = torch.tensor([[1.0], [0.0]], device=DEVICE)
    model.heads[0].bias.data.zero_()
    sure, unsure = (
        cl.Split(torch.full((n, 1), x), torch.zeros(n).long()).to(DEVICE)
        for n, x in [(4000, 2.0), (1000, 0.0)]
    )
    method = cl.methods.ModeIMM(with_validation=with_validation)
    method.attach(model, cl.Settings(batch_size=1000))
    method.end_task(model, cl.Task(0, sure, unsure))
    p = torch.tensor(2.0).sigmoid().item()
    expected = p * (1 - p) + with_validation * 0.5 * 0.5
    found = method.fishers[0]["heads.0.bias"].tolist()
    assert found == pytest.approx([expected] * 2, abs=0.015)


@pytest.mark.parametrize("name", ["ewc", "si", "mas", "mode-imm"])
def test_with_a_frozen_trunk_there_is_nothing_to_forget(name):
    trunk = nn.Sequential(nn.Flatten(), nn.Linear(256, 32))
    result = run(name, model=trunk.requires_grad_(False), epochs=3)
    assert result.forgetting == 0 and result.average_accuracy > 65
