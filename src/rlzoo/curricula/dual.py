"""Dual curriculum design: new levels from a generator, and a buffer that replays the best (arXiv:2110.02439)."""

from collections.abc import Generator, Iterator
from dataclasses import field
from functools import partial
from typing import Any, Literal

import numpy as np

from rlzoo.curricula.alp_gmm import AlpGmm, AlpGmmConfig
from rlzoo.curricula.buffer import BufferConfig
from rlzoo.curricula.cloning import CloningConfig, imitation, require_imitable
from rlzoo.curricula.curriculum import Role, Stage, Turn
from rlzoo.curricula.editor import EditorConfig, choose_parents, ease
from rlzoo.curricula.generators import LevelGenerator, RandomDesigns, SimpleLevels
from rlzoo.curricula.level_replay import Candidate, LevelReplay
from rlzoo.curricula.outcome import Outcome
from rlzoo.curricula.planned import Planned, PlannedConfig
from rlzoo.curricula.regret import RegretName, regret
from rlzoo.curricula.scores import UNSCORED, ScoreConfig, require_scorable
from rlzoo.curricula.teacher import TEACHER, Teacher, TeacherConfig
from rlzoo.errors import ConfigError
from rlzoo.levels import Levels
from rlzoo.player import AGENT
from rlzoo.registry import register
from rlzoo.schema import Fixed, settings
from rlzoo.unroll import Unroll

ANTAGONIST = "antagonist"

Candidates = dict[bytes, Candidate]  # new levels that have yet to be scored, by their content


@settings
class CurationConfig(BufferConfig, ScoreConfig):
    # Whose play scores the levels. `each` gives every student a buffer; `regret` compares the two students' returns.
    scored_by: Fixed[Literal["each", "agent", "antagonist", "regret"]] = "each"
    reject_unsolvable: bool = False  # keep unsolvable levels out of the buffer, though they are still played


@settings
class DualConfig(PlannedConfig):
    # Where new levels come from.
    generator: Fixed[Literal["random", "simple", "design", "teacher", "alp_gmm"]] = "random"
    # The player that designs levels under generator=teacher.
    teacher: TeacherConfig = field(default_factory=TeacherConfig)
    # The mixture that proposes levels under generator=alp_gmm.
    alp_gmm: AlpGmmConfig = field(default_factory=AlpGmmConfig)
    antagonist: Fixed[Role | None] = None  # a second student, and how its settings differ from the agent's
    # Whose best return counts in the regret: the antagonist's (paired), or the better student's (flexible).
    regret: RegretName = "paired"
    cloning: CloningConfig | None = None  # have the students imitate one another
    buffer: Fixed[CurationConfig | None] = None  # the buffer of levels to replay; null for none
    robust: bool = False  # learn only from replayed levels, and just score new ones
    editor: EditorConfig | None = None  # make new levels by editing replayed ones

    def __post_init__(self) -> None:
        buffer = self.buffer
        replays = buffer and buffer.replay_prob and buffer.score not in UNSCORED
        if (self.robust or self.editor) and not replays:
            raise ValueError("robust and editor act on replayed levels, so they need a buffer that scores and replays")
        if buffer and buffer.score == "sequential":
            raise ValueError("buffer.score=sequential goes through a fixed set, so it needs curriculum=level_set")
        needs_antagonist = self.cloning or (buffer and buffer.scored_by in (ANTAGONIST, "regret"))
        if needs_antagonist and not self.antagonist:
            raise ValueError("cloning, and a buffer scored by the antagonist or by regret, need an antagonist")


@register("curriculum", "dual")
class Dual(Planned):
    """Each cycle either replays levels from the buffer, and perhaps edits them, or tries the generator's new ones."""

    Config = DualConfig
    config: DualConfig

    def __init__(self, config: DualConfig, stage: Stage) -> None:
        super().__init__(config, stage)
        if config.editor and not self.family.offers("edit"):
            raise ConfigError("This curriculum edits levels, and these environments cannot. Try robust_plr.")
        if config.antagonist:
            self.players[ANTAGONIST] = stage.player_factory.student(config.antagonist)
            self.students.append(ANTAGONIST)
        self.by_regret = bool(config.buffer and config.buffer.scored_by == "regret")
        self.ranks_parents = bool(config.editor and config.editor.parents != "batch")
        self._refuse_unsuited_policies()
        self.scored = self._make_replays()  # by the name of the student who scores each
        self.generator = self._make_generator(stage)
        self.learning_turns = 0  # of the agent, which set the period of cloning

    def _refuse_unsuited_policies(self) -> None:
        if self.config.cloning:
            for name in self.students:
                require_imitable(self.players[name].policy)
        policy = self.players[AGENT].policy
        if self.ranks_parents and not self.by_regret and not policy.estimates_values:
            raise ConfigError(
                f"The editor ranks parents by their value errors, and {type(policy).__name__} estimates no values. "
                "Set curriculum.editor.parents=batch."
            )

    def _make_replays(self) -> dict[str, LevelReplay]:
        buffer = self.config.buffer
        if not buffer:
            return {}
        if self.by_regret:
            return {AGENT: LevelReplay(buffer, buffer, self.family, self.players[AGENT])}
        owners = self.students if buffer.scored_by == "each" else [buffer.scored_by]
        for name in owners:
            require_scorable(buffer.score, self.players[name].policy, "curriculum.buffer.score")
        return {name: LevelReplay(buffer, buffer, self.family, self.players[name]) for name in owners}

    def _make_generator(self, stage: Stage) -> LevelGenerator:
        config = self.config
        if config.generator == "teacher":
            teacher = Teacher(self.family, config.teacher, config.regret, stage.player_factory)
            self.players[TEACHER] = teacher.player
            return teacher
        if config.generator == "alp_gmm":
            return AlpGmm(self.family, config.alp_gmm)
        plain = {"random": LevelGenerator, "simple": SimpleLevels, "design": RandomDesigns}
        return plain[config.generator](self.family)

    def cycle(self) -> Iterator[Turn]:
        buffer = self.config.buffer
        replays = buffer and buffer.score not in UNSCORED
        if replays and self.rng.random() < self._replay_of(AGENT).buffer.replay_chance():
            yield from self._replay_and_edit()
        else:
            yield from self._generate()

    def _generate(self) -> Iterator[Turn]:
        config = self.config
        # A level that is to be scored keeps its environment for the whole unroll.
        lookahead = 1 if config.buffer or TEACHER in self.players else config.lookahead
        levels = self.generator.propose(self.rng, self.width * lookahead)
        levels = levels.reshape(self.width, lookahead, *levels.shape[1:])
        outcomes = yield from self._try_new(levels, np.zeros(self.width, int), "new", learn=not config.robust)
        yield from self.generator.review(outcomes)

    def _replay_and_edit(self) -> Iterator[Turn]:
        replayed, eases = yield from self._replay()
        editor = self.config.editor
        if editor and self.rng.random() < editor.prob:
            buffer = self._replay_of(AGENT).buffer
            parents = replayed[choose_parents(editor, eases)]
            children = self.family.edit(buffer.levels[parents], editor.edits, self.rng)
            yield from self._try_new(children[:, None], buffer.depths[parents] + 1, "edited", learn=False)

    def _try_new(
        self, levels: Levels, depths: np.ndarray, label: str, *, learn: bool
    ) -> Generator[Turn, None, list[Outcome]]:
        """Have every student play the same levels, offer them to the buffers, and return the outcomes."""
        candidates = self._propose(levels[:, 0], depths)
        outcomes = []
        for name in self.students:
            turn, outcome = self._play(name, levels, label, learn=learn)
            turn.observe = partial(self._score, name, outcome, candidates.get(name, {}))
            outcomes.append(outcome)
            yield turn
        if self.by_regret:
            self._score_regret(outcomes, candidates[AGENT])
        return outcomes

    def _propose(self, levels: Levels, depths: np.ndarray) -> dict[str, Candidates]:
        """Count the levels as drawn in each buffer, and return for each buffer those that may enter it."""
        allowed = np.ones(self.width, bool)
        if self.config.buffer and self.config.buffer.reject_unsolvable:
            allowed = self.family.solvable(levels)
        candidates = {}
        for name, replay in self.scored.items():
            times = replay.buffer.propose(levels)
            candidates[name] = {
                levels[index].tobytes(): Candidate(int(times[index]), int(depths[index]))
                for index in np.flatnonzero(allowed)
            }
        return candidates

    def _replay(self) -> Generator[Turn, None, tuple[np.ndarray, np.ndarray]]:
        """Have the students learn on draws from the buffers.

        Returns:
            For each environment, the buffer index of the agent's first level, and how easy that level was.
        """
        editor = self.config.editor
        eases = np.zeros(self.width)
        outcomes = []
        drawn: list[np.ndarray] = []

        def observe(name: str, outcome: Outcome, batch: Unroll) -> None:
            self._score(name, outcome, {}, batch)
            if name == AGENT and editor and self.ranks_parents and not self.by_regret:
                errors = self.players[AGENT].algorithm.value_errors(batch)
                eases[:] = ease(editor, outcome, errors.cpu().numpy())

        for name in self.students:
            buffer = self._replay_of(name).buffer
            if not buffer.size:  # an antagonist that has yet to finish an episode
                continue
            # Regret compares the students on the same levels.
            indices = drawn[0] if self.by_regret and drawn else self._draw(name)
            drawn.append(indices)
            turn, outcome = self._play(name, buffer.levels[indices], "replayed", learn=True)
            buffer.count_draws(indices[outcome.later_draws()])
            turn.observe = partial(observe, name, outcome)
            outcomes.append(outcome)
            yield turn
        if self.by_regret:
            eases = -self._score_regret(outcomes, {})
        return drawn[0][:, 0], eases

    def _draw(self, name: str) -> np.ndarray:
        """Return [B, K] buffer indices. Only each environment's first counts as a draw until the others are reached."""
        buffer = self._replay_of(name).buffer
        first = buffer.draw(self.rng, self.width)
        later_count = 0 if self.by_regret else self.config.lookahead - 1
        later = buffer.draw_ahead(self.rng, (self.width, later_count))
        return np.column_stack([first, later])

    def _replay_of(self, name: str) -> LevelReplay:
        """Return the replay that a student draws from: its own, or else the only one."""
        return self.scored.get(name) or next(iter(self.scored.values()))

    def _play(self, name: str, levels: Levels, label: str, *, learn: bool) -> tuple[Turn, Outcome]:
        if learn and name == AGENT:
            self.learning_turns += 1
        cloning = self.config.cloning
        if cloning and (name == AGENT or cloning.mutual):
            losses = self.players[name].algorithm.extra_losses
            losses.pop("cloning", None)
            if self.learning_turns % cloning.every == 0:
                other = self.players[ANTAGONIST if name == AGENT else AGENT]
                losses["cloning"] = imitation(require_imitable(other.policy), cloning.weight)
        return self.play_levels(name, levels, label, learn=learn)

    def _score(self, name: str, outcome: Outcome, candidates: Candidates, batch: Unroll) -> None:
        """Credit each of a student's finished episodes to its level."""
        if name not in self.scored or self.by_regret:
            return
        replay = self.scored[name]
        steps = replay.steps(batch)
        episodes = np.column_stack([outcome.env_indices, outcome.entries, outcome.starts, outcome.ends])
        for env_index, entry, start, end in episodes.tolist():
            level = outcome.levels[env_index, entry]
            replay.credit(level, steps[env_index, start:end], candidates.pop(level.tobytes(), None))

    def _score_regret(self, outcomes: list[Outcome], candidates: Candidates) -> np.ndarray:
        """Credit each environment's regret to its level, and return the regrets."""
        agent, antagonist = outcomes
        regrets = regret(self.config.regret, agent, antagonist)
        for env_index in np.flatnonzero(agent.counts | antagonist.counts):
            level = agent.levels[env_index, 0]
            self.scored[AGENT].credit(level, float(regrets[env_index]), candidates.pop(level.tobytes(), None))
        return regrets

    def metrics(self) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for name, replay in self.scored.items():
            metrics |= {f"{self._buffer_name(name)}/{key}": value for key, value in replay.metrics().items()}
        return metrics

    def tables(self) -> dict[str, np.ndarray]:
        tables = super().tables()
        for name, replay in self.scored.items():
            tables |= {f"{self._buffer_name(name)}_{key}": rows for key, rows in replay.tables().items()}
        return tables

    def _buffer_name(self, student: str) -> str:
        return "buffer" if self.scored[student] is self._replay_of(AGENT) else f"{student}_buffer"

    def state_dict(self) -> dict[str, Any]:
        buffers = {name: replay.state_dict() for name, replay in self.scored.items()}
        return {"lessons": self.learning_turns, "generator": self.generator.state_dict(), "buffers": buffers}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learning_turns = state["lessons"]
        self.generator.load_state_dict(state["generator"])
        for name, replay in self.scored.items():
            replay.load_state_dict(state["buffers"][name])

    def close(self) -> None:
        super().close()
        self.generator.close()
