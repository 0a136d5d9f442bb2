"""Importing these modules registers their parts."""

from rlzoo_example import coarse, q_learning, recent, threads, weighted

__all__ = ["coarse", "q_learning", "recent", "threads", "weighted"]
