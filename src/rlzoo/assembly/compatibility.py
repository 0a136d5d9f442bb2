"""Which parts cannot work together. They are judged by what they declare, so added parts are judged too."""

from rlzoo.config.run import RunConfig
from rlzoo.optim.elementwise import Elementwise
from rlzoo.runtime import distributed, machine


def refusal(config: RunConfig) -> str | None:
    """Return why a config's parts are unsound together, if they are."""
    algo, replay, backend = config.choice("algo").part, config.choice("replay").part, config.choice("backend").config
    if replay.reuses_data and not algo.corrects_for_replay:
        return (
            f"algo={config.algo['name']} has no correction for data from older policies, "
            "so it cannot learn from replay. Use replay=none, or algo=vtrace."
        )
    if config.choice("curriculum").part.plans_levels and (backend.max_lag or backend.overflow != "block"):
        return "A curriculum plans each unroll from the one before, so it needs backend.max_lag=0 and overflow=block."
    if config.choice("optimizer").config.schedule.dies_before(config.total_steps):
        return "optimizer.schedule takes the rate to 0 before total_steps. Raise its span, or its final factor."
    return _of_shared_weights(config) or _of_several_learners(config)


def _of_shared_weights(config: RunConfig) -> str | None:
    (part, backend), (algo, settings) = config.choice("backend"), config.choice("algo")
    if not part.learns_in_workers:
        return None
    private = {
        "a replay": config.choice("replay").part.reuses_data or config.replay.get("batch_size"),
        "a bonus": config.intrinsic["name"] != "none",
        "a curriculum": config.curriculum["name"] != "none",
        "this optimiser's state": not issubclass(config.choice("optimizer").part, Elementwise),
    }
    if what := algo.own_state(settings) or next(filter(private.get, private), None):
        cure = "optimizer=rmsprop_tf" if what.startswith("this") else "backend=processes"
        return f"Hogwild's workers cannot share {what}, so each would learn from its own and none be saved. Use {cure}."
    if backend.max_lag or backend.overflow != "block" or config.device == "cuda" or distributed.world_size() > 1:
        return "Hogwild's workers learn from their own steps at once, on one machine's CPU, so nothing runs ahead."
    return None


def _of_several_learners(config: RunConfig) -> str | None:
    if distributed.world_size() == 1:
        return None
    if config.num_envs < distributed.world_size():
        return f"{distributed.world_size()} learners share out num_envs={config.num_envs}, so some would have none."
    if config.choice("backend").config.overflow != "block":
        return "Several learners must all take the same unrolls, so they need backend.overflow=block."
    inexact = config.choice("optimizer").part.keeps_learners_apart or machine.pick_device(config.device).type == "cuda"
    if config.choice("curriculum").part.plans_levels and inexact:
        return (
            "Each learner keeps its own copy of a curriculum, and the copies must agree to the bit. "
            "On GPUs, or with elastic averaging, they would not. Use one learner."
        )
    return None
