# BipedalWalker on rough ground with pits, stumps and stairs, as levels for a curriculum.
name: walker
