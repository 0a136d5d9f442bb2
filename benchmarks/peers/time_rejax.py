"""Rejax's PPO on gymnax's CartPole. The environment, acting and learning are one JAX program.

The towers, batch, epochs and minibatches are rlzoo's. Unlike rlzoo, it does not normalise observations or rewards,
bootstrap at a time limit, log, or save. Its tests are switched off, as rlzoo's are.
"""

from types import SimpleNamespace

import gymnax
import jax
from rejax import PPO
from stopwatch import orders, write_summary
from xla import stopwatch_without_compiling

STEPS_PER_CALL = 32_768  # enough to make Python's share of the time negligible


class OneFlag:
    """Joins gymnax's `terminated` and `truncated` into the one flag that Rejax expects."""

    def __init__(self, env) -> None:
        self.env = env
        self.reset = env.reset
        self.default_params = env.default_params
        self.observation_space = env.observation_space
        self.action_space = env.action_space

    def step(self, key, state, action, params):
        obs, state, reward, terminated, truncated, info = self.env.step(key, state, action, params)
        return obs, state, reward, terminated | truncated, info


def build(work: SimpleNamespace, steps: int) -> PPO:
    """Return a learner whose `train` takes that many steps."""
    env, _ = gymnax.make(work.gym_id)
    learner = PPO.create(
        env=OneFlag(env),
        agent_kwargs={"hidden_layer_sizes": (64, 64), "activation": work.activation},
        num_envs=work.num_envs,
        num_steps=work.unroll_length,
        num_epochs=work.epochs,
        num_minibatches=work.minibatches,
        max_grad_norm=0.5,
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
    )
    return learner.replace(eval_callback=lambda *_: None)


def main() -> None:
    # Each program returns its whole state, since the compiler drops any work that no result depends on.
    work = orders()
    key = jax.random.PRNGKey(0)
    if work.steps:
        state, _ = jax.block_until_ready(jax.jit(build(work, work.steps).train)(key))
        write_summary(steps=int(state.global_step))
        return

    learner = build(work, STEPS_PER_CALL)
    train = jax.jit(lambda state: learner.train(train_state=state)[0])
    watch = stopwatch_without_compiling(work.seconds)
    state = jax.jit(learner.init_state)(key)
    while True:
        state = jax.block_until_ready(train(state))
        if watch.update_ended(int(state.global_step)):
            return


if __name__ == "__main__":
    main()
