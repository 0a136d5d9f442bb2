"""The typed form of a whole run's config."""

from dataclasses import field
from typing import Annotated, Any, Literal, NamedTuple

import gymnasium
from pydantic import Field

from rlzoo import registry
from rlzoo.envs.gym import GymOptions
from rlzoo.errors import ConfigError
from rlzoo.monitoring.config import LogConfig
from rlzoo.runs.checkpoints import CheckpointConfig
from rlzoo.runs.periodic import Period
from rlzoo.runtime.gpus import DeviceName
from rlzoo.schema import Count, Fixed, Positive, Whole, parse, plain, settings

# The groups that hold one part, under `name`. `preprocess` holds any number.
NAMED_GROUPS = tuple(group for group in registry.PACKAGES if group != "preprocess")


@settings
class EvaluationConfig:
    episodes: Count = 100  # how many episodes each test plays
    num_envs: Count = 16  # how many environments play those episodes side by side
    greedy: bool = False  # take the likeliest action in place of sampling
    max_episode_steps: Count = 100_000  # an episode still going after this many steps is scored as it stands
    levels: list[str] | str | None = None  # the zero-shot tests of a level family; null for its usual ones
    verbose: bool = False  # log a line for each episode


@settings
class PeriodicTestConfig(EvaluationConfig, Period):
    episodes: Count = 10
    env: dict[str, Any] = field(default_factory=dict)  # settings that differ from the training environment's


class Choice(NamedTuple):
    """A registered class with its settings."""

    part: Any
    config: Any


@settings
class RunConfig:
    """conf/config.yaml describes the plain values. Each group is a part's `name` beside that part's settings."""

    seed: Fixed[Annotated[int, Field(ge=0, lt=2**63)]]
    total_steps: Count
    max_seconds: Positive | None
    max_steps: Count | None
    warmup_steps: Whole
    num_envs: Fixed[Count]
    unroll_length: Fixed[Count]
    run_dir: str | None
    resume: str | None
    init_from: str | None
    init_optimizer: bool
    trust: bool
    device: DeviceName
    precision: Literal["auto", "bf16", "fp32", "fp64"]
    threads: Annotated[int, Field(ge=1, le=256)] | None
    deterministic: bool
    cuda_graphs: bool | Literal["auto"]
    algo: dict[str, Any]
    env: dict[str, Any]
    preprocess: dict[str, dict[str, Any] | None]  # by name, in order
    intrinsic: dict[str, Any]
    network: dict[str, Any]
    optimizer: dict[str, Any]
    replay: dict[str, Any]
    curriculum: dict[str, Any]
    backend: dict[str, Any]
    tracker: dict[str, Any] = field(default_factory=lambda: {"name": "none"})
    compile: bool | Literal["auto"] = "auto"
    encoder: Fixed[str | None] = None
    method: str | None = None
    stop_at_return: float | None = None
    init_partial: bool = False
    log: LogConfig = field(default_factory=LogConfig)  # what is logged and shown, and how often
    checkpoint: CheckpointConfig = field(default_factory=CheckpointConfig)  # when the run is saved, and what is kept
    test: PeriodicTestConfig = field(default_factory=PeriodicTestConfig)  # when and how the agent is tested

    def __post_init__(self) -> None:
        self.method = self.method or self.algo.get("name")
        if self.init_optimizer and not (self.init_from or self.resume):
            raise ValueError("init_optimizer=true needs init_from")
        if self.init_partial and not (self.init_from or self.resume):
            raise ValueError("init_partial=true needs init_from")

    def choice(self, group: str) -> Choice:
        return choose(group, getattr(self, group))

    def resolved(self) -> dict[str, Any]:
        """Check every part's settings, and return the whole config with their defaults written out."""
        values = plain(self)
        for group in NAMED_GROUPS:
            values[group] = {"name": values[group].get("name")} | plain(self.choice(group).config)
        entries = choose_entries(self.preprocess).items()
        values["preprocess"] = {key: values["preprocess"][key] | plain(entry.config) for key, entry in entries}
        return values


def schema_of(part: Any) -> type:
    """Return the dataclass of a registered class's settings. Some entries are nothing but their settings."""
    return getattr(part, "Config", GymOptions if issubclass(part, gymnasium.Env) else part)


def choose(group: str, values: dict[str, Any], prefix: str | None = None) -> Choice:
    """Return the part that `values` names, with its checked settings. Errors name their key after `prefix`."""
    if "name" not in values:
        raise ConfigError(f"{group}.name needs a value.")
    part = registry.lookup(group, values["name"])
    own_values = {key: value for key, value in values.items() if key != "name"}
    return Choice(part, parse(schema_of(part), own_values, prefix or f"{group}."))


def choose_entries(preprocess: dict[str, Any]) -> dict[str, Choice]:
    """Return the `preprocess` entries. An entry's `name` lets a part be used twice, under two keys."""
    for key, values in preprocess.items():
        if not isinstance(values, dict | None):
            raise ConfigError(f"preprocess.{key} takes settings, such as {{}}, not {values!r}.")
    return {
        key: choose("preprocess", {"name": key} | values, f"preprocess.{key}.")
        for key, values in preprocess.items()
        if values is not None
    }
