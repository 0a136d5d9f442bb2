"""Importing these modules registers their parts."""

from rlzoo_example import coarse, recent, threads, weighted

__all__ = ["coarse", "recent", "threads", "weighted"]
