"""Reading what a Gymnasium environment returns. The usual ways of breaking its contract each get one clear line."""

import re
from collections.abc import Mapping
from typing import Any, NoReturn

import gymnasium
import numpy as np
from gymnasium import Space

from rlzoo.errors import ConfigError

RESET = "reset must take the keywords `seed` and `options`, and return (observation, info)"
STEP = "step must return (observation, reward, terminated, truncated, info)"

# The types of rewards and flags that need no check.
PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64})
PLAIN_FLAGS = frozenset({bool, np.bool_})


def refuse(rule: str, found: Any) -> NoReturn:
    raise ConfigError(f"The environment breaks Gymnasium's contract: {rule}. Found: {str(found)[:200]}.") from None


def space_of(env: gymnasium.Env, name: str) -> Space:
    space = getattr(env, name, None)
    if not isinstance(space, Space):
        refuse(f"its {name} must be one of gymnasium.spaces", type(space))
    return space


def reset(env: gymnasium.Env, seed: int | None, options: dict[str, Any] | None) -> tuple[Any, Mapping[str, Any]]:
    try:
        result = env.reset(seed=seed, options=options)
    except TypeError as error:
        if re.search("unexpected keyword argument '(seed|options)'", str(error)):
            refuse(RESET, error)
        raise
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
        refuse(RESET, repr(result))
    return result


def refuse_wrong_result(error: Exception) -> None:
    """Refuse the environment if this error arose from unpacking what `step` returned, be it here or in a wrapper."""
    if "values to unpack (expected 5" in str(error) or _is_none_unpacked_by_a_wrapper(error):
        refuse(STEP, error)


def plain_outcome(reward: Any, terminated: Any, truncated: Any, info: Any) -> tuple[float, bool, bool]:
    """Check what `step` returned beside the observation, and return the reward and the flags in Python's types."""
    if not isinstance(info, Mapping):
        refuse("info must be a dictionary", repr(info))
    try:
        return _number(reward), bool(terminated), bool(truncated)
    except (TypeError, ValueError):
        refuse("reward must be one number, and terminated and truncated one flag each", (reward, terminated, truncated))


def _is_none_unpacked_by_a_wrapper(error: Exception) -> bool:
    """Return whether `step` returned nothing, as opposed to failing in the environment's own code."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    module = last.tb_frame.f_globals.get("__name__", "") if last else ""
    return "cannot unpack" in str(error) and module.startswith(("gymnasium.", "rlzoo.envs.gym_"))


def _number(reward: Any) -> float:
    return float(reward.item() if isinstance(reward, np.ndarray) else reward)


def store(entry: Any, batch: np.ndarray, index: int, name: str) -> None:
    """Copy an entry of an observation into its row. NumPy alone would broadcast, round or wrap it unnoticed."""
    if type(entry) is np.ndarray and entry.dtype == batch.dtype and entry.shape == batch.shape[1:]:
        batch[index] = entry
        return
    try:
        array = np.asarray(entry)
    except ValueError:
        refuse(f"'{name}' must be one array of numbers", repr(entry))
    if array.dtype.kind not in "biuf":
        refuse(f"'{name}' must be one array of numbers", repr(entry))
    if array.shape != batch.shape[1:]:
        refuse(f"'{name}' has shape {array.shape}, but must have its space's, {batch.shape[1:]}", repr(entry))
    if array.dtype == batch.dtype or batch.dtype.kind == "f":
        batch[index] = array
        return
    with np.errstate(invalid="ignore"):
        batch[index] = array
    if len(changed := array[batch[index] != array]):
        refuse(f"'{name}' must fit its space's type, {batch.dtype}", changed[0])
