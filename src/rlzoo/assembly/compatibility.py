"""Which parts cannot work together. They are judged by what they declare, so added parts are judged too."""

from rlzoo.backends.collector import BackendConfig
from rlzoo.config.run import RunConfig
from rlzoo.environment import Envs
from rlzoo.optim.elementwise import Elementwise
from rlzoo.runtime import distributed, machine


def refusal(config: RunConfig) -> str | None:
    """Return why a config's parts are unsound together, if they are."""
    backend = config.choice("backend").config
    if config.choice("replay").part.reuses_data and not config.choice("algo").part.corrects_for_replay:
        return (
            f"algo={config.algo['name']} has no correction for data from older policies, "
            "so it cannot learn from replay. Use replay=none, or algo=vtrace."
        )
    if config.choice("curriculum").part.plans_levels and _runs_ahead(backend):
        return "A curriculum plans each unroll from the one before, so it needs backend.max_lag=0 and overflow=block."
    if config.choice("optimizer").config.schedule.dies_before(config.total_steps):
        return "optimizer.schedule takes the rate to 0 before total_steps. Raise its span, or its final factor."
    if config.choice("backend").part.learns_in_workers:
        return _with_shared_weights(config)
    if distributed.world_size() > 1:
        return _with_several_learners(config)
    return None


def refusal_of_envs(config: RunConfig, probe: Envs) -> str | None:
    """Return why these environments do not suit a config's parts, if they do not."""
    advice = "Pass a factory of one environment in its place."
    if config.choice("curriculum").part.plans_levels and not probe.follows_plans:
        return f"A curriculum cannot seed the episodes of a VectorEnv one by one. {advice}"
    if config.log.records.on and probe.idles:
        return f"log.records would hold the reset steps of a VectorEnv in NEXT_STEP mode. {advice}"
    return None


def _runs_ahead(backend: BackendConfig) -> bool:
    return backend.max_lag > 0 or backend.overflow != "block"


def _with_shared_weights(config: RunConfig) -> str | None:
    message = "Hogwild's workers cannot share {}, so each would learn from its own and none be saved. Use {}."
    if state := _private_state(config):
        return message.format(state, "backend=processes")
    if not issubclass(config.choice("optimizer").part, Elementwise):
        return message.format("this optimiser's state", "optimizer=rmsprop_tf")
    on_a_gpu = config.device.startswith("cuda")
    if _runs_ahead(config.choice("backend").config) or on_a_gpu or distributed.world_size() > 1:
        return "Hogwild's workers learn from their own steps at once, on one machine's CPU, so nothing runs ahead."
    return None


def _private_state(config: RunConfig) -> str | None:
    """Name what a worker would learn besides its weights, its optimisers' state and its normalisers."""
    algo = config.choice("algo")
    if state := algo.part.own_state(algo.config):
        return state
    if config.choice("replay").part.reuses_data or config.replay.get("batch_size"):
        return "a replay"
    if config.intrinsic["name"] != "none":
        return "a bonus"
    if config.curriculum["name"] != "none":
        return "a curriculum"
    return None


def _with_several_learners(config: RunConfig) -> str | None:
    learners = distributed.world_size()
    if config.num_envs < learners:
        return f"{learners} learners divide num_envs={config.num_envs}, so some would have none."
    if config.choice("backend").config.overflow != "block":
        return "Several learners must all take the same unrolls, so they need backend.overflow=block."
    on_gpus = machine.pick_device(config.device).type == "cuda"
    may_differ = on_gpus or config.choice("optimizer").part.keeps_learners_apart
    if config.choice("curriculum").part.plans_levels and may_differ:
        return (
            "Each learner keeps its own copy of a curriculum, and the copies must agree to the bit. "
            "On GPUs, or with elastic averaging, they would not. Use one learner."
        )
    return None
