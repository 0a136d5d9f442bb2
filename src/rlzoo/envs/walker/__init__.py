"""BipedalWalker on terrain made from parameters, as in POET and ACCEL (Parker-Holder et al., arXiv:2203.01302)."""

from rlzoo.envs.walker.family import Walker

__all__ = ["Walker"]
