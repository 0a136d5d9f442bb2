"""The names of the Atari games."""

import re
from functools import cache

# These ROMs come with ALE, but it cannot play them, and loading one can end the interpreter.
UNPLAYABLE = ("combat", "joust", "maze_craze", "warlords")

_ATARI_ID = re.compile(
    r"(?:ale_py:)?(?:ALE/(?P<new>\w+?)(?:-ram)?-v5|(?P<old>\w+?)(?:-ram)?(?:NoFrameskip|Deterministic)?-v[04])"
)


@cache
def atari_games() -> list[str]:
    from ale_py import roms

    return sorted(set(roms.get_all_rom_ids()) - set(UNPLAYABLE))


def option_for_atari_id(env_id: str) -> str | None:
    """Return the overrides that choose the game of a Gymnasium id such as ALE/Pong-v5, or None for any other id."""
    match = _ATARI_ID.fullmatch(env_id)
    if not match:
        return None
    import gymnasium  # here, so that listing the games stays quick

    spec = gymnasium.registry.get(env_id)
    if spec and not str(spec.entry_point).startswith("ale_py"):  # someone's own Tennis-v0
        return None
    games = {game.replace("_", ""): game for game in atari_games()}
    game = games.get((match["new"] or match["old"]).lower())
    if not game:
        return None
    has_sticky_actions = not env_id.endswith("-v4")
    return f"env={game} env.sticky_actions=0.25" if has_sticky_actions else f"env={game}"
