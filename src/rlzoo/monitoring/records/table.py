"""An episode's steps as a CSV file."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlzoo.monitoring.records.backlog import Steps
from rlzoo.networks.actions import Actions, Beta, Categorical, Composite
from rlzoo.runs.cells import inert
from rlzoo.spaces import named_leaves


def write_table(path: Path, steps: Steps, first: int, actions: Actions) -> None:
    """Write a row for each step. They are numbered from `first`."""
    count = len(steps["action"])
    columns: dict[str, Any] = {"t": range(first, first + count)}
    action = torch.from_numpy(steps["action"])
    for part_path, part in named_leaves(actions.to_env(action)):
        columns |= _by_component(f"action{part_path}", part.numpy().reshape(count, -1).T)
    columns["raw_reward"] = steps["raw_reward"]
    columns |= {name: rows for name, rows in steps.items() if name.startswith(("bonus", "reward/", "value/"))}
    if steps["behaviour"].size:  # a policy need not record a distribution
        columns |= _distribution(actions, torch.from_numpy(steps["behaviour"]), action)
    columns |= {name: steps[name].astype(int) for name in ("terminated", "truncated", "version")}
    info_keys = dict.fromkeys(key for info in steps["info"] for key in info)
    for key in info_keys:
        columns[f"info.{key}"] = [inert(info.get(key)) for info in steps["info"]]
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))


def _distribution(actions: Actions, distribution: Tensor, action: Tensor, path: str = "") -> dict[str, np.ndarray]:
    """Return columns for the parameters of the distribution that each action came from, with `path` in their names."""
    if isinstance(actions, Composite):
        columns: dict[str, np.ndarray] = {}
        keys = actions.keys or range(len(actions.parts))
        pieces = zip(
            keys, actions.parts, actions.split_distribution(distribution), actions.split_action(action), strict=True
        )
        for key, part, own, own_action in pieces:
            columns |= _distribution(part, own, own_action, f"{path}/{key}")
        return columns
    behaviour = distribution.numpy().transpose(1, 2, 0)  # [D, K, steps]
    if isinstance(actions, Categorical):
        return _categorical(behaviour, actions, path)
    samples = _by_component(f"sample{path}", action.numpy().T)
    if isinstance(actions, Beta):
        alpha, beta = behaviour.swapaxes(0, 1)
        return samples | _by_component(f"alpha{path}", alpha) | _by_component(f"beta{path}", beta)
    mean, log_std = behaviour.swapaxes(0, 1)
    return samples | _by_component(f"mean{path}", mean) | _by_component(f"std{path}", np.exp(log_std))


def _categorical(behaviour: np.ndarray, actions: Categorical, path: str) -> dict[str, np.ndarray]:
    logits = {}
    probabilities = {}
    choice_counts = (actions.padding == 0).sum(1).tolist()
    for (suffix, rows), count in zip(_by_component(path, behaviour).items(), choice_counts, strict=True):
        for choice in range(count):
            logits[f"logit{suffix}.{choice}"] = rows[choice]
            probabilities[f"probability{suffix}.{choice}"] = np.exp(rows[choice])
    return logits | probabilities


def _by_component(name: str, components: np.ndarray) -> dict[str, np.ndarray]:
    """Name each component by its number, unless it is the only one."""
    if len(components) == 1:
        return {name: components[0]}
    return {f"{name}.{number}": rows for number, rows in enumerate(components)}
