"""CarRacing on Bézier tracks, as in Robust PLR (Jiang et al., arXiv:2110.02439)."""

from rlzoo.envs.racing.family import CarRacing

__all__ = ["CarRacing"]
