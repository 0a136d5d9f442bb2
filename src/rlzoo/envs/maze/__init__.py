"""The partially observed maze of PAIRED, PLR and ACCEL (Dennis et al., arXiv:2012.02096)."""

from rlzoo.envs.maze.family import Maze

__all__ = ["Maze"]
