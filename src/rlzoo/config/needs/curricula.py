"""What the settings of a curriculum need."""

from collections.abc import Iterator

from rlzoo import schema
from rlzoo.config.needs.need import Need, built_in, under
from rlzoo.config.run import RunConfig
from rlzoo.curricula.buffer import SamplingConfig
from rlzoo.curricula.dual import CurationConfig, DualConfig
from rlzoo.curricula.level_set import LevelSetConfig
from rlzoo.curricula.scores import UNSCORED

_TEMPERED = ("rank", "power", "softmax", "match", "match_rank")
_TEMPERED_IN_WORDS = "rank, power, softmax, match or match_rank"


def of_curriculum(config: RunConfig) -> Iterator[Need]:
    curriculum = built_in(config, "curriculum")
    if isinstance(curriculum, DualConfig):
        yield from under("curriculum", _of_dual(curriculum))
    if isinstance(curriculum, LevelSetConfig):
        yield from under("curriculum", _of_level_replay(curriculum))
        yield Need("curriculum.replay_prob", curriculum.schedule == "fixed", "curriculum.schedule=fixed")


def _of_dual(dual: DualConfig) -> Iterator[Need]:
    buffer = dual.buffer
    taught = dual.generator == "teacher"
    by_regret = buffer is not None and buffer.scored_by == "regret"
    replays = buffer is not None and buffer.score not in UNSCORED

    yield Need("teacher", taught, "curriculum.generator=teacher")
    yield Need("alp_gmm", dual.generator == "alp_gmm", "curriculum.generator=alp_gmm")
    yield Need("regret buffer.scored_by", dual.antagonist, "a second student: curriculum.antagonist={}")
    yield Need("regret", taught or by_regret, "curriculum.generator=teacher or curriculum.buffer.scored_by=regret")
    takes_turns = (replays and not by_regret) or not (buffer or taught)
    yield Need("lookahead", takes_turns, "levels that are played in turn, and here each keeps its slot to be judged")
    if dual.editor:
        yield Need("editor.error_cap", dual.editor.parents != "batch", "curriculum.editor.parents=easy or hard")
    yield Need(
        "editor.error_cap buffer.dense_rewards buffer.alt_gamma buffer.window",
        not by_regret,
        "a curriculum.buffer.scored_by other than regret",
    )
    if buffer:
        yield Need("buffer.score", not (by_regret and replays), "a curriculum.buffer.scored_by other than regret")
        yield from under("buffer", _of_level_replay(buffer))


def _of_level_replay(replay: CurationConfig | LevelSetConfig) -> Iterator[Need]:
    sampling_keys = " ".join(schema.keys(SamplingConfig))
    yield Need(sampling_keys, replay.score not in UNSCORED, f"a score that replays, and {replay.score} does not")

    yield Need("transform temperature", replay.staleness < 1, "a staleness below 1")
    yield Need("temperature", replay.transform in _TEMPERED, f"the transform {_TEMPERED_IN_WORDS}")
    yield Need("staleness_transform staleness_temperature", replay.staleness, "a staleness above 0")
    tempered = replay.staleness_transform in _TEMPERED
    yield Need("staleness_temperature", tempered, f"the staleness_transform {_TEMPERED_IN_WORDS}")
    yield Need("eps", "eps_greedy" in (replay.transform, replay.staleness_transform), "the transform eps_greedy")

    yield Need("dense_rewards", replay.score.startswith("grounded"), "one of the grounded scores")
    yield Need("alt_gamma", replay.score == "alt_advantage_abs", "score=alt_advantage_abs")
    yield Need("window", replay.score == "tscl_window", "score=tscl_window")
