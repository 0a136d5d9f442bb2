"""What Stable-Baselines3 and CleanRL call rlzoo's settings. They are only pointed to, as some need converting."""

from typing import NamedTuple


class Counterpart(NamedTuple):
    key: str
    difference: str = ""


_RATE = Counterpart("optimizer.lr")
_BUDGET = Counterpart("total_steps")
_UNROLL = Counterpart("unroll_length")
_EPOCHS = Counterpart("algo.epochs")
_CLIP = Counterpart("algo.clip")
_VALUE_CLIP = Counterpart("algo.value_clip", "It is the range, or null for no clipping.")
_MINIBATCHES = Counterpart("algo.minibatches", "It is their number: num_envs times unroll_length, over their size.")
_SCHEDULE = Counterpart("optimizer.schedule.shape", "It can be constant or linear, among others.")
_TOWERS = Counterpart("network.towers", "It is a list of widths, such as [64,64].")
_FRAMES = Counterpart("preprocess.frame_stack.frames", "For an Atari game, it is preprocess.atari.stack.")
_ALL_STEPS = "It counts the steps of all environments."

FOREIGN_NAMES = {
    "action_repeat_probability": Counterpart("env.sticky_actions"),
    "activation_fn": Counterpart("network.activation"),
    "anneal_lr": _SCHEDULE,
    "batch_size": _MINIBATCHES,
    "buffer_size": Counterpart("replay.capacity"),
    "clip_coef": _CLIP,
    "clip_obs": Counterpart("preprocess.normalize_obs.clip"),
    "clip_range": _CLIP,
    "clip_range_vf": _VALUE_CLIP,
    "clip_vloss": _VALUE_CLIP,
    "cuda": Counterpart("device"),
    "discount": Counterpart("algo.gamma"),
    "ent_coef": Counterpart("algo.entropy_weight"),
    "env_id": Counterpart("env", "It takes a Gymnasium id, as in env=Acrobot-v1."),
    "env_kwargs": Counterpart("env.kwargs"),
    "eval_freq": Counterpart("test.every_steps", _ALL_STEPS),
    "exp_name": Counterpart("method"),
    "frame_stack": _FRAMES,
    "gae_lambda": Counterpart("algo.lam"),
    "gamma": Counterpart("algo.gamma"),
    "info_keywords": Counterpart("env.info_keys"),
    "learning_rate": _RATE,
    "learning_starts": Counterpart("warmup_steps"),
    "log_std_init": Counterpart("network.log_std"),
    "lr_schedule": _SCHEDULE,
    "max_grad_norm": Counterpart("optimizer.max_grad_norm"),
    "minibatch_size": _MINIBATCHES,
    "n_envs": Counterpart("num_envs"),
    "n_epochs": _EPOCHS,
    "n_eval_episodes": Counterpart("test.episodes"),
    "n_stack": _FRAMES,
    "n_steps": _UNROLL,
    "n_timesteps": _BUDGET,
    "net_arch": _TOWERS,
    "norm_adv": Counterpart("algo.normalize_advantage"),
    "norm_obs": Counterpart("preprocess.normalize_obs", "Add it with ={}, or remove it with a ~ in front."),
    "norm_reward": Counterpart("preprocess.normalize_reward", "Add it with ={}, or remove it with a ~ in front."),
    "num_minibatches": Counterpart("algo.minibatches"),
    "num_steps": _UNROLL,
    "optimizer_class": Counterpart("optimizer"),
    "ortho_init": Counterpart("network.init", "It takes a name, such as orthogonal."),
    "policy": Counterpart("network", "By default, it follows the observation space."),
    "policy_kwargs": Counterpart("network", "Its settings are keys such as network.towers and network.activation."),
    "reward_threshold": Counterpart("stop_at_return"),
    "rms_prop_eps": Counterpart("optimizer.eps"),
    "save_freq": Counterpart("checkpoint.every_steps", _ALL_STEPS),
    "share_features_extractor": Counterpart("network.separate", "It has the opposite sense."),
    "stats_window_size": Counterpart("log.window"),
    "tensorboard_log": Counterpart("run_dir", "TensorBoard's logs are always written there."),
    "timesteps": _BUDGET,
    "torch_deterministic": Counterpart("deterministic"),
    "total_timesteps": _BUDGET,
    "track": Counterpart("tracker"),
    "update_epochs": _EPOCHS,
    "use_rms_prop": Counterpart("optimizer", "Choose optimizer=rmsprop."),
    "verbose": Counterpart("log.console"),
    "vf_coef": Counterpart("algo.value_weight", "It multiplies half of the squared error, so double SB3's value."),
}


def counterpart(name: str) -> Counterpart | None:
    """Return the setting that another library calls `name`, which may be spelt with hyphens as a flag is."""
    return FOREIGN_NAMES.get(name.replace("-", "_"))
