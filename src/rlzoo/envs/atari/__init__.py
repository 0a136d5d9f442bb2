"""Atari games on the Arcade Learning Environment (ALE)."""

from rlzoo.envs.atari.source import Atari

__all__ = ["Atari"]
