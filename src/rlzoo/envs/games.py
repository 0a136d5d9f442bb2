"""The names of the Atari games."""

from functools import cache

# These ROMs come with ALE, but it cannot play them, and loading one can end the interpreter.
UNPLAYABLE = ("combat", "joust", "maze_craze", "warlords")


@cache
def atari_games() -> list[str]:
    from ale_py import roms

    return sorted(set(roms.get_all_rom_ids()) - set(UNPLAYABLE))
