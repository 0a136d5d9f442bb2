"""Opening a saved run as an agent."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from gymnasium import Space

from rlzoo.assembly import placement
from rlzoo.assembly.build import build_policy, build_transforms
from rlzoo.config.composition import compose, reopen, typed
from rlzoo.config.env_factories import envs_of, require_fit
from rlzoo.config.keywords import as_overrides
from rlzoo.config.objects import Objects, is_label
from rlzoo.config.overrides import GROUPS, quoted
from rlzoo.config.resuming import with_moved_files
from rlzoo.config.run import RunConfig, choose
from rlzoo.errors import ConfigError, unknown
from rlzoo.inference.agent import Agent
from rlzoo.inference.origin import Origin
from rlzoo.player import AGENT, load_weights
from rlzoo.runs import checkpoints, saved_spaces
from rlzoo.runtime import machine
from rlzoo.spaces import Spaces

Source = str | PathLike[str] | Agent  # a run's folder, one checkpoint, or an agent that is already at hand

# The groups that only training uses, each with a built-in part that can stand in.
STAND_INS = {"optimizer": "adam", "replay": "none", "curriculum": "none", "backend": "inline", "tracker": "none"}

_CONFIG_KEY = re.compile(rf"({'|'.join(GROUPS)}|device|precision|seed)\b")


def load(run: str | PathLike[str], *overrides: str, **options: Any) -> Agent:
    """Return the agent of a run folder's newest checkpoint, of the one named, or of a checkpoint file.

    It needs no environment, and is on the CPU unless the overrides hold `device=cuda`.

    Args:
        options: the fields of `Request`, and further overrides.
    """
    request, rest = Request.parse(run, ["device=cpu", *overrides], options)
    if rest:
        raise unknown("argument", next(iter(rest)), [*Request.ARGUMENTS, "device", "precision", "seed"])
    with request.opened(plays=False) as (_, agent):
        return agent


@dataclass(frozen=True)
class Request:
    """Which agent `load`, `evaluate`, `play` and `export` are to open, and with what changes."""

    ARGUMENTS = ("env", "encoder", "checkpoint", "trust", "player", "config_dirs")

    source: Source
    overrides: Sequence[str] = ()
    objects: Objects = field(default_factory=Objects)  # from the arguments `env` and `encoder`
    checkpoint: str | Path | None = None  # a step, a name, a path, or "best"; None is the newest
    trust: bool = False  # whether the saved config may run the code that it names
    player: str = AGENT  # which of a curriculum's students
    config_dirs: Sequence[str | Path] = ()  # folders of your own options, for the overrides to choose

    @staticmethod
    def parse(source: Source, overrides: Sequence[str], options: dict[str, Any]) -> tuple["Request", dict[str, Any]]:
        """Take from a function's keyword arguments those that are about opening, and return the others too."""
        if not isinstance(source, str | PathLike | Agent):
            raise ConfigError(f"Expected a run, its folder, a checkpoint or an Agent, not {source!r}.")
        rest = dict(options)
        objects = Objects.of(rest.get("env"), rest.pop("encoder", None))
        if objects.env or rest.get("env") is None:
            rest.pop("env", None)
        settings = {key: rest.pop(key) for key in list(rest) if _CONFIG_KEY.match(key)}
        fields = {key: rest.pop(key) for key in Request.ARGUMENTS if key in rest}
        return Request(source, [*overrides, *as_overrides(settings)], objects, **fields), rest

    def opened(self, *, plays: bool) -> AbstractContextManager[tuple[RunConfig, Agent]]:
        """Give the config with the overrides laid on it, and a new agent. One that `plays` needs its environment."""
        if isinstance(self.source, Agent):
            return self._copy_of(self.source, plays)
        return self._saved_in(checkpoints.find(self.source, self.checkpoint), plays)

    @contextmanager
    def _saved_in(self, file: Path, plays: bool) -> Iterator[tuple[RunConfig, Agent]]:
        state = checkpoints.read(file, lazily=True)
        if self.player not in state["students"]:
            raise unknown("student", self.player, state["students"])
        player = state["players"][self.player]
        saved = self._with_objects(_without_missing_parts(with_moved_files(state["config"], file)))
        needs_env = plays or not state["spaces"] or self.overrides_any("env|preprocess|network.action_mask")
        with self.objects.in_use():
            config = self._reopen(saved, needs_env, "device=auto", f"trust={self.trust}")
            # The first weights are thrown away, so they should not use up the caller's random numbers.
            with torch.random.fork_rng(devices=[]):
                spaces = _spaces_of(config) if needs_env else saved_spaces.rebuild_all(state["spaces"])
                policy = build_policy(config, *spaces, machine.pick_device(config.device))
                transforms = build_transforms(config)
            load_weights(policy, transforms, player)

            # An environment that has been made has passed the check of trust.
            of_the_env = {"trust": True} if needs_env else {"env": saved["env"], "test": saved["test"]}
            learner_state = {"transforms": transforms.state_dict(), "models": player["models"]}
            origin = Origin(config.resolved() | of_the_env, self.objects, state["progress"]["steps"], learner_state)
            scale = transforms.reward_scale
            yield config, Agent(policy.for_acting(), reward_scale=scale, seed=config.seed, origin=origin)

    @contextmanager
    def _copy_of(self, agent: Agent, plays: bool) -> Iterator[tuple[RunConfig, Agent]]:
        """The copy has its own memory and random numbers, so the user's agent is left as it was."""
        if self.checkpoint is not None or self.player != AGENT or self.overrides_any("algo|network|intrinsic"):
            raise ConfigError("An Agent is already built, so checkpoint, player, algo and network cannot be chosen.")
        origin = agent.origin or _no_origin(agent, self.objects)
        with self.objects.over(origin.objects).in_use():
            trust = self.trust or origin.config["trust"]
            saved = self._with_objects(origin.config)
            config = self._reopen(saved, plays, f"device={quoted(str(agent.policy.device))}", f"trust={trust}")
            device = machine.pick_device(config.device)
            policy = agent.policy.for_acting(device, placement.trunk_dtype(config, agent.policy, device))
            if plays:
                require_fit(envs_of(config), policy)
            yield config, Agent(policy, reward_scale=agent.reward_scale, seed=config.seed, origin=origin)

    def _reopen(self, saved: dict[str, Any], needs_env: bool, *defaults: str) -> RunConfig:
        config = reopen(saved if needs_env else _without_env(saved), [*defaults, *self.overrides], self.config_dirs)
        self.objects.check_used_by(config.env, config.encoder)
        return config

    def overrides_any(self, keys: str) -> bool:
        return any(re.match(rf"[+~]*({keys})\b", str(line)) for line in self.overrides)

    def _with_objects(self, saved: dict[str, Any]) -> dict[str, Any]:
        """An object stands in for a named environment whole, with that one's arguments and wrappers."""
        if not self.objects.env or is_label(saved["env"].get("id")):
            return saved
        env = {"name": "gym", "id": self.objects.labels()["env.id"], "info_keys": saved["env"].get("info_keys", [])}
        return saved | {"env": env, "test": saved["test"] | {"env": {}}}

    @property
    def folder(self) -> Path:
        """Where files go that the user has not named."""
        return Path() if isinstance(self.source, Agent) else Path(self.source)

    def within(self, defaults: Sequence[str] = (), forced: Sequence[str] = ()) -> "Request":
        """Return the request with overrides that its own may beat, and others that beat its own."""
        return replace(self, overrides=[*defaults, *self.overrides, *forced])


def _no_origin(agent: Agent, objects: Objects) -> Origin:
    """Return a stand-in for the run of an agent that was built by hand: no preprocessing, and the given environment."""
    if not objects.env:
        raise ConfigError("This Agent comes from no run, so it needs a class or factory of its environment as env=.")
    config = typed(compose("preprocess=none", "precision=fp32", env=objects.env)).resolved()
    config["network"]["action_mask"] = agent.policy.mask_key or None
    return Origin(config, objects, steps=0, learner_state={})


def _spaces_of(config: RunConfig) -> tuple[Spaces, Space]:
    with closing(envs_of(config)(1)) as probe:
        return probe.obs_spaces, probe.action_space


def _without_env(saved: dict[str, Any]) -> dict[str, Any]:
    """Its class may be missing here, and what is never made needs no trust."""
    return saved | {"env": {"name": "gym", "id": "<unused>"}, "test": saved["test"] | {"env": {}}}


def _without_missing_parts(saved: dict[str, Any]) -> dict[str, Any]:
    """Let an agent act without the user's own classes that only trained it."""
    config = dict(saved)
    for group, stand_in in STAND_INS.items():
        try:
            choose(group, saved[group])
        except ConfigError:
            config[group] = {"name": stand_in}
    return config
