"""Name runs for tables and legends, and group the seeds of one setting."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from cl.methods import METHODS
from cl.runs import declarations
from cl.runs.config import NAMES, Config, essence, plan
from cl.runs.result import Result

TITLES = {name: method.title for name, method in METHODS.items()}

log = logging.getLogger("cl")


def title(method: str) -> str:
    """A method's name as its authors write it."""
    return TITLES.get(method, method)


def setting(results: Iterable[Result]) -> str:
    """Say what a table or a figure shows: data, scenario, profile, model."""
    configs = [result.config for result in results]

    def each(key: str) -> str:
        values = (str(config.get(key, "task")) for config in configs)
        return " / ".join(dict.fromkeys(values))

    return (
        f"{each('benchmark')}, {each('scenario')}-incremental, "
        f"{each('profile')} profile, {each('model')} model"
    )


def mixed_precision(results: Iterable[Result]) -> bool:
    """Whether some runs trained in bfloat16 and others in float32."""
    used = {r.record.get("hardware", {}).get("precision") for r in results}
    return {"bfloat16", "float32"} <= used


def changes(config: Config) -> Config:
    """The values in which a run departs from its profile."""
    usual = _profile(config["profile"], config["method"])
    return {
        key: value
        for key, value in config.items()
        if key not in ("seed", "scenario") and usual.get(key, value) != value
    }


@cache
def _profile(profile: str, method: str) -> Config:
    """Of a user's own profile only the name is known, so it has none."""
    if profile not in declarations.names("profile"):
        return {}
    method = method if method in METHODS else "finetuning"
    usual = plan("split-mnist-5k", method, profile).config
    return {key: v for key, v in usual.items() if key not in NAMES}


def unlabelled(results: Iterable[Result]) -> str:
    """Say what departs from the profile, and is in no row's label."""
    methods: dict[str, list[Config]] = defaultdict(list)
    for result in results:
        methods[title(result.config["method"])].append(result.config)
    owners = defaultdict(list)
    for name, configs in methods.items():
        for key, value in changes(configs[0]).items():
            if value != [] and all(c.get(key) == value for c in configs):
                owners[f"{key}={_short(value)}"].append(name)
    return "; ".join(
        text
        if len(names) == len(methods)
        else f"{text} for {', '.join(names)}"
        for text, names in owners.items()
    )


def by_setting(results: Iterable[Result]) -> dict[str, list[Result]]:
    """Group runs that differ in nothing but their seed.

    Each label is the method, and whatever tells it from the method's
    other groups.
    """
    groups: dict[str, dict[int, Result]] = {}
    for result in results:
        rest = essence(result.config)
        seed = rest.pop("seed", 0)
        # A copy of a record is not another seed.
        group = groups.setdefault(json.dumps(rest, sort_keys=True), {})
        if group.get(seed, result).accuracy != result.accuracy:
            log.warning(
                "Two runs of %s have one setting and seed, but different "
                "results. Only the last is shown.",
                result.config["method"],
            )
        group[seed] = result
    seeds = [
        [group[seed] for seed in sorted(group)] for group in groups.values()
    ]
    configs = [group[0].config for group in seeds]
    names = distinct(configs, lambda config: title(config["method"]))
    return dict(zip(names, seeds, strict=True))


def distinct(
    configs: Sequence[Config], name: Callable[[Config], str]
) -> list[str]:
    """Each run's name, and whatever but the seed tells it from namesakes."""
    namesakes = defaultdict(list)
    for config in configs:
        namesakes[name(config)].append(essence(config))
    varying = {key: _varying(group) for key, group in namesakes.items()}
    labels = []
    for config in configs:
        own = name(config)
        # Other kinds of run leave a default out, and so does their label.
        keys = [key for key in varying[own] if key in config]
        values = [f"{key}={_short(config[key])}" for key in keys]
        labels.append(f"{own} ({', '.join(values)})" if values else own)
    return labels


def _varying(configs: Sequence[Config]) -> list[str]:
    keys = dict.fromkeys(key for config in configs for key in config)
    return [
        key
        for key in keys
        if key != "seed"
        and any(c.get(key, ...) != configs[0].get(key, ...) for c in configs)
    ]


def _short(value: Any) -> str:
    if isinstance(value, dict):
        return "/".join(value.values())
    return f"{value:.10g}" if isinstance(value, float) else str(value)
