"""The work that rlzoo and its peers are timed on, and each one's ways of doing it."""

from dataclasses import dataclass
from itertools import product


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

    @property
    def atari(self) -> bool:
        return self.env not in ("cartpole", "CartPole-v1", "maze", "walker", "car_racing")

    def overrides(self) -> list[str]:
        """Return rlzoo's command line. Whatever it leaves out is at its default."""
        env = ["env=gym", f"env.id={self.env}"] if "-v" in self.env else [f"env={self.env}"]
        words = [f"algo={self.algo}", *env, f"num_envs={self.num_envs}", f"unroll_length={self.unroll_length}"]
        words += self.recipe
        if self.algo == "ppo":
            words += [f"algo.epochs={self.epochs}", f"algo.minibatches={self.minibatches}"]
        else:
            words += ["optimizer=rmsprop", "replay=none"]
        return words + (["network.core=lstm", f"network.core_size={self.lstm}"] if self.lstm else [])


def ppo(env: str, **changes: object) -> Workload:
    return Workload("ppo", env, num_envs=8, unroll_length=128, epochs=4, minibatches=4, **changes)


NATURE = ("network.convs=[[32,8,4],[64,4,2],[64,3,1]]", "network.image_layers=[512]")
WORKLOADS = {
    "ppo-pong": ppo("pong", peers=("sb3", "sample_factory")),
    **{f"ppo-{game}": ppo(game) for game in ("atlantis", "enduro", "ms_pacman", "boxing", "riverraid")},
    "vtrace-pong": Workload("vtrace", "pong", num_envs=32, unroll_length=20, peers=("sb3", "sample_factory")),
    "a2c-pong": Workload("a2c", "pong", num_envs=16, unroll_length=5),
    "ppo-lstm-pong": ppo("pong", lstm=256),
    "ppo-cartpole": ppo("cartpole"),
    "ppo-gym-cartpole": ppo("CartPole-v1"),
    # SB3's networks, on Gymnasium's own terrain and tracks.
    "ppo-walker": ppo("walker", recipe=("env.terrain=Plain", "network=mlp")),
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
    if peer == "sb3":
        return [{"threads": n, "subprocesses": flag} for n, flag in product(sorted({1, cores}), (False, True))]
    if peer == "cleanrl":
        return [{"threads": n} for n in sorted({1, cores})]
    if peer == "jaxued":  # XLA spreads the work by itself
        return [{}]
    return [{"serial": True, "workers": 1}, {"serial": False, "workers": cores}]
