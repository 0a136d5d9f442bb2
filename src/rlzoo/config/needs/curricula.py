"""What the settings of a curriculum need."""

from collections.abc import Iterator

from rlzoo import schema
from rlzoo.config.needs.need import Need, built_in_settings, under
from rlzoo.config.run import RunConfig
from rlzoo.curricula.buffer import SamplingConfig
from rlzoo.curricula.dual import CurationConfig, DualConfig
from rlzoo.curricula.level_set import LevelSetConfig
from rlzoo.curricula.scores import UNSCORED

# The transforms from scores to probabilities that have a temperature.
_TEMPERED = ("rank", "power", "softmax", "match", "match_rank")
_TEMPERED_IN_WORDS = "rank, power, softmax, match or match_rank"
_NOT_BY_REGRET = "a curriculum.buffer.scored_by other than regret"


def curriculum_needs(config: RunConfig) -> Iterator[Need]:
    curriculum = built_in_settings(config, "curriculum")
    if isinstance(curriculum, DualConfig):
        yield from under("curriculum", _dual_needs(curriculum))
    if isinstance(curriculum, LevelSetConfig):
        yield from under("curriculum", _level_replay_needs(curriculum))
        yield Need("curriculum.replay_prob", "curriculum.schedule=fixed", met=curriculum.schedule == "fixed")


def _dual_needs(dual: DualConfig) -> Iterator[Need]:
    buffer = dual.buffer
    has_teacher = dual.generator == "teacher"
    by_regret = buffer is not None and buffer.scored_by == "regret"
    replays = buffer is not None and buffer.score not in UNSCORED

    yield Need("teacher", "curriculum.generator=teacher", met=has_teacher)
    yield Need("alp_gmm", "curriculum.generator=alp_gmm", met=dual.generator == "alp_gmm")
    yield Need("regret buffer.scored_by", "a second student: curriculum.antagonist={}", met=dual.antagonist)
    yield Need(
        "regret", "curriculum.generator=teacher or curriculum.buffer.scored_by=regret", met=has_teacher or by_regret
    )
    takes_turns = (replays and not by_regret) or not (buffer or has_teacher)
    yield Need(
        "lookahead", "levels that are played in turn, and here each keeps its environment to be judged", met=takes_turns
    )
    if dual.editor:
        yield Need("editor.error_cap", "curriculum.editor.parents=easy or hard", met=dual.editor.parents != "batch")
    yield Need(
        "editor.error_cap buffer.dense_rewards buffer.alt_gamma buffer.window", _NOT_BY_REGRET, met=not by_regret
    )
    if buffer:
        yield Need("buffer.score", _NOT_BY_REGRET, met=not (by_regret and replays))
        yield from under("buffer", _level_replay_needs(buffer))


def _level_replay_needs(replay: CurationConfig | LevelSetConfig) -> Iterator[Need]:
    sampling_keys = " ".join(schema.keys(SamplingConfig))
    yield Need(sampling_keys, f"a score that replays, and {replay.score} does not", met=replay.score not in UNSCORED)

    yield Need("transform temperature", "a staleness below 1", met=replay.staleness < 1)
    yield Need("temperature", f"the transform {_TEMPERED_IN_WORDS}", met=replay.transform in _TEMPERED)
    yield Need("staleness_transform staleness_temperature", "a staleness above 0", met=replay.staleness)
    tempered = replay.staleness_transform in _TEMPERED
    yield Need("staleness_temperature", f"the staleness_transform {_TEMPERED_IN_WORDS}", met=tempered)
    yield Need("eps", "the transform eps_greedy", met="eps_greedy" in (replay.transform, replay.staleness_transform))

    yield Need("dense_rewards", "one of the grounded scores", met=replay.score.startswith("grounded"))
    yield Need("alt_gamma", "score=alt_advantage_abs", met=replay.score == "alt_advantage_abs")
    yield Need("window", "score=tscl_window", met=replay.score == "tscl_window")
