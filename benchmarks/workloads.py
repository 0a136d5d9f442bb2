"""The work that rlzoo and its peers are timed on, and each one's ways of doing it."""

from dataclasses import dataclass, replace
from itertools import product

from ale_py import roms


@dataclass(frozen=True)
class Workload:
    algo: str
    env: str
    num_envs: int
    unroll_length: int
    epochs: int = 1
    minibatches: int = 1
    lstm: int = 0
    peers: tuple[str, ...] = ("sb3",)
    recipe: tuple[str, ...] = ()  # further overrides
    activation: str | None = None  # of the two 64-64 towers, on a task whose observations are vectors
    budget: int | None = None  # the steps of a whole run, if whole_runs.py times one

    @property
    def atari(self) -> bool:
        return self.env in roms.get_all_rom_ids()

    @property
    def shape(self) -> "Workload":
        """What a peer's fastest settings depend on: everything but which Atari game is played."""
        return replace(self, env="atari") if self.atari else self

    def overrides(self) -> list[str]:
        """Return rlzoo's command line. Whatever it leaves out is at its default."""
        env = ["env=gym", f"env.id={self.env}"] if "-v" in self.env else [f"env={self.env}"]
        words = [f"algo={self.algo}", *env, f"num_envs={self.num_envs}", f"unroll_length={self.unroll_length}"]
        words += self.recipe
        if self.activation:
            words += ["network.towers=[64,64]", f"network.activation={self.activation}"]
        if self.algo == "ppo":
            words += [f"algo.epochs={self.epochs}", f"algo.minibatches={self.minibatches}"]
        else:
            words += ["optimizer=rmsprop", "replay=none"]
        return words + (["network.core=lstm", f"network.core_size={self.lstm}"] if self.lstm else [])


def ppo(env: str, **changes: object) -> Workload:
    return replace(Workload("ppo", env, num_envs=8, unroll_length=128, epochs=4, minibatches=4), **changes)


def small(env: str, activation: str = "tanh", peers: tuple[str, ...] = ("sbx", "sb3"), **changes: object) -> Workload:
    """Return PPO with small networks. The activation is rlzoo's default for the task, and the peers take it too."""
    return ppo(env, activation=activation, peers=peers, budget=1_000_000, **changes)


NATURE = ("network.convs=[[32,8,4],[64,4,2],[64,3,1]]", "network.image_layers=[512]")
WORKLOADS = {
    "ppo-pong": ppo("pong", peers=("sb3", "sample_factory")),
    **{f"ppo-{game}": ppo(game) for game in ("atlantis", "enduro", "ms_pacman", "boxing", "riverraid")},
    "vtrace-pong": Workload("vtrace", "pong", num_envs=32, unroll_length=20, peers=("sb3", "sample_factory")),
    "a2c-pong": Workload("a2c", "pong", num_envs=16, unroll_length=5),
    "ppo-lstm-pong": ppo("pong", lstm=256),
    "ppo-cartpole": small("cartpole", peers=("rejax",)),
    "ppo-cartpole-wide": small("cartpole", peers=("rejax",), num_envs=256, unroll_length=64),
    "ppo-gym-cartpole": small("CartPole-v1"),
    "ppo-gym-halfcheetah": small("HalfCheetah-v5", activation="relu"),
    "ppo-gym-acrobot": small("Acrobot-v1"),  # held out: never tune rlzoo's speed on it
    # SB3's networks, on Gymnasium's own terrain and tracks.
    "ppo-walker": ppo("walker", activation="tanh", recipe=("env.terrain=Plain", "network=mlp")),
    "ppo-car": Workload(  # short unrolls, so that the peer's take seconds
        *("ppo", "car_racing", 8, 16), epochs=4, minibatches=4, recipe=("env={tracks:[polar],shaping:false}", *NATURE)
    ),
    # CleanRL's network and settings, with 16 environments in place of 128 so that an update takes seconds.
    "rnd-montezuma": Workload(
        *("ppo", "montezuma_revenge", 16, 128),
        epochs=4,
        minibatches=4,
        peers=("cleanrl",),
        recipe=(
            "experiment=rnd_burda",
            "network.convs=[[32,8,4],[64,4,2],[64,3,1]]",
            "warmup_steps=2048",
            "algo.clip_value=true",
            "algo.normalize_advantage=true",
            "optimizer.max_grad_norm=0.5",
        ),
    ),
    "plr-maze": Workload(
        *("ppo", "maze", 32, 256),
        epochs=5,
        lstm=256,
        peers=("jaxued",),
        recipe=("experiment=jaxued_robust_plr", "curriculum.robust=false"),
    ),
}


def peer_settings(peer: str, cores: int) -> list[dict[str, object]]:
    """Return the ways in which a peer can spread its work. The fastest is the one compared."""
    counts = sorted({1, cores})
    if peer == "sb3":
        return [{"threads": n, "subprocesses": flag} for n, flag in product(counts, (False, True))]
    if peer == "sbx":
        return [{"xla_threads": n, "subprocesses": flag} for n, flag in product(counts, (False, True))]
    if peer == "rejax":
        return [{"xla_threads": n} for n in counts]
    if peer == "cleanrl":
        return [{"threads": n} for n in counts]
    if peer == "jaxued":  # XLA spreads the work by itself
        return [{}]
    return [{"serial": True, "workers": 1}, {"serial": False, "workers": cores}]
