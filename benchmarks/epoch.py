"""Time one `full-size` epoch and its validation, with and without its aids.

The images are random, which a step's time does not depend on. Each way is
timed in a new process, because the C library's settings last.
"""

import argparse
import ctypes
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import torch

import cl
from cl import models
from cl.models import trunks
from cl.runs import config
from cl.system import hardware


def epoch(aided: bool, threads: int, precision: str, images: int) -> float:
    """The seconds of the faster of two epochs."""
    torch.set_num_threads(threads)
    hardware.keep_freed_memory()
    plan = config.plan("tiny-imagenet", "finetuning", "full-size")
    settings = replace(plan.settings, epochs=1, precision=precision)  # type: ignore[arg-type]
    if not aided:  # Whole batches, float32 validation, and less kept memory.
        trunks.PART = 2**62
        settings = replace(settings, fast_validation=False)
        ctypes.CDLL(None).mallopt(-1, 256 * 2**20)
    train, val = (_random(count) for count in (images, images // 4))
    benchmark = cl.Benchmark("random", [train], [val], [val])
    model = models.build("base", benchmark, settings)
    plan.method.attach(model, settings)
    times = []
    for _ in range(2):
        began = time.perf_counter()
        cl.fit(model, plan.method, cl.Task(0, train, val), settings)
        times.append(time.perf_counter() - began)
    return min(times)


def _random(count: int) -> cl.Split:
    x = torch.randint(256, (count, 64, 64, 3), dtype=torch.uint8)
    return cl.Split(x.permute(0, 3, 1, 2), torch.arange(count) % 20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--images", type=int, default=8000)
    options = parser.parse_args()
    seconds, spawn = [], multiprocessing.get_context("spawn")
    for aided in (False, True):
        with ProcessPoolExecutor(1, spawn) as pool:
            seconds += [pool.submit(epoch, aided, **vars(options)).result()]
    plain, fast = seconds
    print(hardware.describe(torch.device("cpu"), options.precision))
    print(f"Plain {plain:.1f} s, aided {fast:.1f} s: {plain / fast:.2f} times")


if __name__ == "__main__":
    main()
