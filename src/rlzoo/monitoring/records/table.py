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
    env_actions = actions.to_env(torch.from_numpy(steps["action"])).numpy()
    columns |= _by_component("action", env_actions.reshape(count, -1).T)
    columns["raw_reward"] = steps["raw_reward"]
    columns |= {name: rows for name, rows in steps.items() if name.startswith(("bonus", "reward/", "value/"))}
    columns |= _distribution(steps, actions)
    columns |= {name: steps[name].astype(int) for name in ("terminated", "truncated", "version")}
    info_keys = dict.fromkeys(key for info in steps["info"] for key in info)
    for key in info_keys:
        columns[f"info.{key}"] = [inert(info.get(key)) for info in steps["info"]]
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))


def _distribution(steps: Steps, actions: Actions) -> dict[str, np.ndarray]:
    """Return columns for the parameters of the distribution that each action came from."""
    behaviour = steps["behaviour"].transpose(1, 2, 0)  # [D, K, steps]
    if not behaviour.size:  # the policy records no distribution
        return {}
    if isinstance(actions, Categorical):
        return _categorical(behaviour, actions)
    samples = _by_component("sample", steps["action"].T)
    if isinstance(actions, Beta):
        alpha, beta = behaviour.swapaxes(0, 1)
        return samples | _by_component("alpha", alpha) | _by_component("beta", beta)
    mean, log_std = behaviour.swapaxes(0, 1)
    return samples | _by_component("mean", mean) | _by_component("std", np.exp(log_std))


def _categorical(behaviour: np.ndarray, actions: Categorical) -> dict[str, np.ndarray]:
    logits = {}
    probabilities = {}
    choice_counts = (actions.padding == 0).sum(1).tolist()
    for (suffix, rows), count in zip(_by_component("", behaviour).items(), choice_counts, strict=True):
        for choice in range(count):
            logits[f"logit{suffix}.{choice}"] = rows[choice]
            probabilities[f"probability{suffix}.{choice}"] = np.exp(rows[choice])
    return logits | probabilities


def _by_component(name: str, components: np.ndarray) -> dict[str, np.ndarray]:
    """Name each component by its number, unless it is the only one."""
    if len(components) == 1:
        return {name: components[0]}
    return {f"{name}.{number}": rows for number, rows in enumerate(components)}
