"""An episode's steps as a CSV file."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlzoo.monitoring.records.backlog import Steps
from rlzoo.networks.actions import Actions, Beta, Categorical
from rlzoo.runs.cells import inert


def write_table(path: Path, steps: Steps, first: int, actions: Actions) -> None:
    """Write a row for each step. They are numbered from `first`."""
    count = len(steps["action"])
    columns: dict[str, Any] = {"t": range(first, first + count)}
    columns |= _spread("action", actions.to_env(torch.from_numpy(steps["action"])).numpy().reshape(count, -1).T)
    columns["raw_reward"] = steps["raw_reward"]
    columns |= {name: rows for name, rows in steps.items() if name.startswith(("bonus", "reward/", "value/"))}
    columns |= _distribution(steps, actions)
    columns |= {name: steps[name].astype(int) for name in ("terminated", "truncated", "version")}
    for key in dict.fromkeys(key for info in steps["info"] for key in info):
        columns[f"info.{key}"] = [inert(info.get(key)) for info in steps["info"]]
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows([columns, *zip(*columns.values(), strict=True)])


def _distribution(steps: Steps, actions: Actions) -> dict[str, np.ndarray]:
    behaviour = steps["behaviour"].transpose(1, 2, 0)  # [D, K, steps]
    if not behaviour.size:  # the policy records no distribution
        return {}
    if isinstance(actions, Beta):
        alpha, beta = behaviour.swapaxes(0, 1)
        return _spread("sample", steps["action"].T) | _spread("alpha", alpha) | _spread("beta", beta)
    if not isinstance(actions, Categorical):
        mean, log_std = behaviour.swapaxes(0, 1)
        return _spread("sample", steps["action"].T) | _spread("mean", mean) | _spread("std", np.exp(log_std))
    counts = (actions.padding == 0).sum(1).tolist()
    logits = {
        f"{component}.{choice}": rows[choice]
        for (component, rows), count in zip(_spread("", behaviour).items(), counts, strict=True)
        for choice in range(count)
    }
    return {f"logit{k}": x for k, x in logits.items()} | {f"probability{k}": np.exp(x) for k, x in logits.items()}


def _spread(name: str, components: np.ndarray) -> dict[str, np.ndarray]:
    """Name each component by its number, unless it is the only one."""
    return {name if len(components) == 1 else f"{name}.{number}": rows for number, rows in enumerate(components)}
