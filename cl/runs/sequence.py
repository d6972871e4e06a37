"""Learn a benchmark's tasks in turn, and test after each."""

import logging
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from cl import snapshot
from cl.data.tasks import Benchmark, Split, Task
from cl.errors import Error
from cl.evaluation import accuracy
from cl.methods.base import Method
from cl.models.network import Network
from cl.runs import checkpoints, records, sharing
from cl.runs.config import Plan, essence
from cl.runs.final_tests import final_tests
from cl.runs.learner import Learner
from cl.runs.records import Record
from cl.runs.result import Result
from cl.runs.watching import Watch, Watcher, kept_tests
from cl.system import hardware
from cl.system.progress import bar, following
from cl.trials import Journal

log = logging.getLogger("cl")


def learn_sequence(
    plan: Plan,
    benchmark: Benchmark,
    device: torch.device,
    checkpoint: Path | None,
    cache: Path | None = None,
    watch: Watch | None = None,
) -> Result:
    """Go on from `checkpoint` if it exists, and save to it after a fit.

    A frozen trunk's features are kept in the data folder `cache`.
    """
    settings = plan.settings
    learner = Learner.begin(plan, benchmark, device)
    model, method = learner.model, learner.method
    began = hardware.clock(device)
    train, val, test = (
        [learner.place(split, i, cache) for i, split in enumerate(splits)]
        for splits in (benchmark.train, benchmark.val, benchmark.test)
    )
    # Without validation images, what a method measures is on training images.
    checked = val or [split.sample(500, seed=0) for split in train]
    tasks = [Task(i, train[i], checked[i]) for i in range(len(benchmark))]
    record = records.envelope(plan.config, device, settings.precision)
    record |= {"accuracy": [None] * len(tasks), "tasks": [], "trials": []}
    if settings.frozen:
        record["feature_seconds"] = round(hardware.clock(device) - began, 3)
    watcher = Watcher(learner, test, watch)
    search: dict[str, Any] = {}
    if checkpoint and checkpoint.exists():
        record, search = _resume(checkpoint, plan, learner)
    state = snapshot.take(model, method)
    remaining = method.schedule(tasks)[len(record["tasks"]) :]

    def save(journal: Journal) -> None:
        so_far = {"trials": journal.trials, "best": journal.best}
        if checkpoint:
            checkpoints.save(checkpoint, state | {"search": so_far}, record)

    with hardware.PeakMemory(device) as peak:
        for task in bar(remaining, method.name, "task"):
            journal, search = Journal(**search, save=save), {}
            with sharing.shared(plan, learner, task, journal):
                # Fits that were made before count towards the task's time.
                earlier = sum(trial["seconds"] for trial in journal.trials)
                began = hardware.clock(device) - earlier
                cpu_began = time.process_time()
                with following("fit", watcher) as curves:
                    record["trials"] += learner.train(task, journal)
                learned = hardware.clock(device)
            row = _accuracies(model, method, test[: task.index + 1])
            tested = hardware.clock(device)
            record["accuracy"][task.index] = row
            notes = _diagnose(model, method, task)
            if settings.test_every:
                notes["tests"] = kept_tests(journal.trials, curves)
            if not val:
                notes["validation_accuracy"] = None
            state = snapshot.take(model, method)
            record["tasks"].append(
                notes
                | {
                    "train_seconds": round(learned - began, 6),
                    "test_seconds": round(tested - learned, 6),
                    "cpu_seconds": round(time.process_time() - cpu_began, 6),
                    "peak_memory_bytes": peak.bytes,
                    "stored_bytes": snapshot.stored_bytes(state),
                }
            )
            if checkpoint:
                checkpoints.save(checkpoint, state, record)
            log.info(
                "Task %d of %d: %.1f%% on it, %.1f%% on all so far",
                *(task.index + 1, len(tasks), row[-1], fmean(row)),
            )

    record["validation_accuracy"] = _accuracies(model, method, val) or None
    record["class_names"] = learner.classes
    record["test_sizes"] = [len(split) for split in test]
    record |= final_tests(model, method, test)
    record["cost"] = _cost(record, model)
    return Result(record, model.eval(), method, learner)


def _resume(
    checkpoint: Path, plan: Plan, learner: Learner
) -> tuple[Record, dict[str, Any]]:
    """The record of the finished tasks, and the next one's search so far."""
    state, record = checkpoints.load(checkpoint)
    if essence(record["config"]) != essence(plan.config):
        raise Error(
            f"The checkpoint {checkpoint} belongs to a run with other "
            "settings. Give it back its own name, or move it away."
        )
    snapshot.restore(state, learner.model, learner.method)
    search = state.get("search", {})
    log.info(
        "Resuming after %d tasks, and %d fits of the next",
        *(len(record["tasks"]), len(search.get("trials", []))),
    )
    return record, search


def _accuracies(
    model: Network, method: Method, splits: Sequence[Split]
) -> list[float]:
    return [
        round(accuracy(model, method.predictor(model, task), split), 4)
        for task, split in enumerate(splits)
    ]


def _diagnose(model: Network, method: Method, task: Task) -> Record:
    predict = partial(method.logits, model, task=task.index)
    sample = task.train.sample(2000, seed=0)
    return {
        "task": task.index,
        "classes": model.classes[task.index],
        "train_accuracy": round(accuracy(model, predict, sample), 4),
        "validation_accuracy": round(accuracy(model, predict, task.val), 4),
        "values": {name: getattr(method, name) for name in method.decays},
        **method.diagnostics(model),
    }


def _cost(record: Record, model: Network) -> Record:
    tasks = record["tasks"]
    times = ("train_seconds", "test_seconds", "cpu_seconds")
    return {key: round(sum(t[key] for t in tasks), 6) for key in times} | {
        "peak_memory_bytes": max(t["peak_memory_bytes"] for t in tasks),
        "stored_bytes": tasks[-1]["stored_bytes"],
        "model_bytes": sum(w.nbytes for w in model.parameters()),
    }
