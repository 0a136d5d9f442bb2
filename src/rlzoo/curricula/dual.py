"""Dual curriculum design: new levels from a generator, and a buffer that replays the best (arXiv:2110.02439)."""

from collections.abc import Generator, Iterator
from dataclasses import field
from functools import partial
from typing import Any, Literal

import numpy as np

from rlzoo.curricula.alp_gmm import AlpGmm, AlpGmmConfig
from rlzoo.curricula.buffer import BufferConfig
from rlzoo.curricula.cloning import CloningConfig, imitation
from rlzoo.curricula.curriculum import Role, Stage, Turn
from rlzoo.curricula.editor import EditorConfig, choose_parents, ease
from rlzoo.curricula.generators import LevelGenerator, RandomDesigns, SimpleLevels
from rlzoo.curricula.level_replay import LevelReplay
from rlzoo.curricula.outcome import Outcome
from rlzoo.curricula.planned import Planned, PlannedConfig
from rlzoo.curricula.regret import RegretName, regret
from rlzoo.curricula.scores import UNSCORED, ScoreConfig
from rlzoo.curricula.teacher import TEACHER, Teacher, TeacherConfig
from rlzoo.errors import ConfigError
from rlzoo.levels import Levels
from rlzoo.player import AGENT
from rlzoo.registry import register
from rlzoo.schema import Fixed, settings
from rlzoo.unroll import Unroll

ANTAGONIST = "antagonist"


@settings
class CurationConfig(BufferConfig, ScoreConfig):
    # each: a buffer for each student. Otherwise there is one, scored by that student or by the regret of the two.
    scored_by: Fixed[Literal["each", "agent", "antagonist", "regret"]] = "each"
    reject_unsolvable: bool = False  # such levels are still played


@settings
class DualConfig(PlannedConfig):
    generator: Fixed[Literal["random", "simple", "design", "teacher", "alp_gmm"]] = "random"  # of new levels
    teacher: TeacherConfig = field(default_factory=TeacherConfig)  # for generator=teacher
    alp_gmm: AlpGmmConfig = field(default_factory=AlpGmmConfig)  # for generator=alp_gmm
    antagonist: Fixed[Role | None] = None  # a second student
    regret: RegretName = "paired"  # whose best return counts: the antagonist's, or that of whichever did better
    cloning: CloningConfig | None = None  # students imitate one another
    buffer: Fixed[CurationConfig | None] = None  # of levels to replay
    robust: bool = False  # learn only from replayed levels
    editor: EditorConfig | None = None  # makes new levels from replayed ones

    def __post_init__(self) -> None:
        buffer = self.buffer
        if (self.robust or self.editor) and not (buffer and buffer.replay_prob and buffer.score not in UNSCORED):
            raise ValueError("robust and editor act on replayed levels, so they need a buffer that scores and replays")
        if buffer and buffer.score == "sequential":
            raise ValueError("buffer.score=sequential goes through a fixed set, so it needs curriculum=level_set")
        if not self.antagonist and (self.cloning or (buffer and buffer.scored_by in (ANTAGONIST, "regret"))):
            raise ValueError("cloning, and a buffer scored by the antagonist or by regret, need an antagonist")


@register("curriculum", "dual")
class Dual(Planned):
    Config = DualConfig

    def __init__(self, config: DualConfig, stage: Stage) -> None:
        super().__init__(config, stage)
        if config.editor and not self.family.offers("edit"):
            raise ConfigError("This curriculum edits levels, and these environments cannot. Try robust_plr.")
        if config.antagonist:
            self.players[ANTAGONIST] = stage.casting.student(config.antagonist)
            self.students.append(ANTAGONIST)
        # The replay that each student scores into, and under its name the one that it draws from.
        self.scored: dict[str, LevelReplay] = {}
        if buffer := config.buffer:
            owners = {"each": self.students, "regret": [AGENT]}.get(buffer.scored_by, [buffer.scored_by])
            self.scored = {name: LevelReplay(buffer, buffer, self.family, self.players[name]) for name in owners}
        self.by_regret = bool(buffer and buffer.scored_by == "regret")
        self.generator, self.lessons = self._make_generator(stage), 0

    def _make_generator(self, stage: Stage) -> LevelGenerator:
        config = self.config
        if config.generator == "teacher":
            teacher = Teacher(self.family, config.teacher, config.regret, stage.casting)
            self.players[TEACHER] = teacher.player
            return teacher
        if config.generator == "alp_gmm":
            return AlpGmm(self.family, config.alp_gmm)
        plain = {"random": LevelGenerator, "simple": SimpleLevels, "design": RandomDesigns}
        return plain[config.generator](self.family)

    def cycle(self) -> Iterator[Turn]:
        config, rng = self.config, self.rng
        replays = config.buffer and config.buffer.score not in UNSCORED
        if replays and rng.random() < self._replay_of(AGENT).buffer.replay_chance():
            parents, depths = yield from self._replay()
            if config.editor and rng.random() < config.editor.prob:
                children = self.family.edit(parents, config.editor.edits, rng)
                yield from self._try_new(children[:, None], depths + 1, "edited", learn=False)
        else:
            # A level that is to be judged keeps its slot for the whole unroll.
            ahead = 1 if config.buffer or TEACHER in self.players else config.lookahead
            levels = self.generator.propose(rng, self.width * ahead)
            levels = levels.reshape(self.width, ahead, *levels.shape[1:])
            outcomes = yield from self._try_new(levels, np.zeros(self.width, int), "new", learn=not config.robust)
            yield from self.generator.review(outcomes)

    def _try_new(self, levels: Levels, depths: np.ndarray, sort: str, *, learn: bool) -> Generator[Turn, None, Any]:
        """Have every student play the same levels, offer them to the buffers, and return the outcomes."""
        opening, buffer = levels[:, 0], self.config.buffer
        allowed = self.family.solvable(opening) if buffer and buffer.reject_unsolvable else np.ones(self.width, bool)
        candidates: dict[str, dict[bytes, tuple[int, int]]] = {}  # each one's time and depth, until it is judged
        for name, replay in self.scored.items():
            offered = zip(opening, replay.buffer.propose(opening).tolist(), depths.tolist(), allowed, strict=True)
            candidates[name] = {level.tobytes(): (time, depth) for level, time, depth, ok in offered if ok}
        outcomes = []
        for name in self.students:
            turn, outcome = self._play(name, levels, sort, learn=learn)
            turn.observe = partial(self._score, name, outcome, candidates.get(name, {}))
            outcomes.append(outcome)
            yield turn
        if self.by_regret:
            self._score_regret(outcomes, candidates[AGENT])
        return outcomes

    def _replay(self) -> Generator[Turn, None, tuple[Levels, np.ndarray]]:
        """Have the students learn on draws from the buffers, and return parents for edits with their depths."""
        editor, outcomes, eases = self.config.editor, [], np.zeros(self.width)
        drawn: list[np.ndarray] = []

        def observe(name: str, outcome: Outcome, batch: Unroll) -> None:
            self._score(name, outcome, {}, batch)
            if name == AGENT and editor and editor.parents != "batch" and not self.by_regret:
                eases[:] = ease(editor, outcome, self.players[AGENT].algorithm.value_errors(batch).cpu().numpy())

        for name in self.students:
            buffer = self._replay_of(name).buffer
            if not buffer.size:  # an antagonist that has yet to finish an episode
                continue
            drawn.append(places := drawn[0] if self.by_regret and drawn else self._draw(name))
            turn, outcome = self._play(name, buffer.levels[places], "replayed", learn=True)
            buffer.count_draws(places[outcome.later_draws()])
            turn.observe = partial(observe, name, outcome)
            outcomes.append(outcome)
            yield turn
        if self.by_regret:
            eases = -self._score_regret(outcomes, {})
        buffer = self._replay_of(AGENT).buffer
        parents = drawn[0][choose_parents(editor, eases) if editor else slice(None), 0]
        return buffer.levels[parents], buffer.depths[parents]

    def _draw(self, name: str) -> np.ndarray:
        buffer = self._replay_of(name).buffer
        opening = buffer.draw(self.rng, self.width)
        later = buffer.foresee(self.rng, (self.width, 0 if self.by_regret else self.config.lookahead - 1))
        return np.column_stack([opening, later])

    def _replay_of(self, name: str) -> LevelReplay:
        return self.scored.get(name) or next(iter(self.scored.values()))

    def _play(self, name: str, levels: Levels, sort: str, *, learn: bool) -> tuple[Turn, Outcome]:
        self.lessons += learn and name == AGENT
        if (cloning := self.config.cloning) and (name == AGENT or cloning.mutual):
            losses, model = self.players[name].algorithm.extra_losses, ANTAGONIST if name == AGENT else AGENT
            losses.pop("cloning", None)
            if self.lessons % cloning.every == 0:
                losses["cloning"] = imitation(self.players[model].policy, cloning.weight)
        return self.play_levels(name, levels, sort, learn=learn)

    def _score(self, name: str, outcome: Outcome, candidates: dict[bytes, tuple[int, int]], batch: Unroll) -> None:
        if name in self.scored and not self.by_regret:
            replay, episodes = self.scored[name], (outcome.env_indices, outcome.entries, outcome.starts, outcome.ends)
            steps = replay.steps(batch)
            for slot, entry, start, end in np.column_stack(episodes).tolist():
                level = outcome.levels[slot, entry]
                replay.judge(level, steps[slot, start:end], *candidates.pop(level.tobytes(), (None,)))

    def _score_regret(self, outcomes: list[Outcome], candidates: dict[bytes, tuple[int, int]]) -> np.ndarray:
        regrets = regret(self.config.regret, *outcomes)
        for slot in np.flatnonzero(outcomes[0].counts | outcomes[1].counts):
            level = outcomes[0].levels[slot, 0]
            self.scored[AGENT].judge(level, float(regrets[slot]), *candidates.pop(level.tobytes(), (None,)))
        return regrets

    def metrics(self) -> dict[str, float]:
        return {
            f"{self._label(name)}/{k}": x for name, replay in self.scored.items() for k, x in replay.metrics().items()
        }

    def tables(self) -> dict[str, np.ndarray]:
        held = {
            f"{self._label(name)}_{k}": x for name, replay in self.scored.items() for k, x in replay.tables().items()
        }
        return super().tables() | held

    def _label(self, name: str) -> str:
        return "buffer" if self.scored[name] is self._replay_of(AGENT) else f"{name}_buffer"

    def state_dict(self) -> dict[str, Any]:
        buffers = {name: replay.state_dict() for name, replay in self.scored.items()}
        return {"lessons": self.lessons, "generator": self.generator.state_dict(), "buffers": buffers}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.lessons = state["lessons"]
        self.generator.load_state_dict(state["generator"])
        for name, replay in self.scored.items():
            replay.load_state_dict(state["buffers"][name])

    def close(self) -> None:
        super().close()
        self.generator.close()
