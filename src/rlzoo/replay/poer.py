"""POER's classes of experience (Sovrano, arXiv:1905.07579)."""

import numpy as np
import torch
from torch import Tensor

from rlzoo.replay.buffer import Order
from rlzoo.replay.pools import Entry, Pool
from rlzoo.unroll import Unroll

REWARDED, LEADS_TO_REWARD, UNREWARDED = range(3)


class PoolOfClasses(Pool):
    """A buffer for each class of segment: a trajectory whose `valid` steps are those of one episode.

    A segment without a reward waits until a later one is rewarded or its episode ends, which settles its class.
    """

    classes = 3
    may_stay_empty = True

    def add(self, unroll: Unroll, seen: Unroll) -> None:
        sources, valid = _cut_at_episode_ends(unroll)
        segments = unroll.select(sources)
        segments.extras["valid"] = valid

        def totals(of_steps: Tensor) -> list[float]:
            return (of_steps * valid).sum(0).tolist()

        of_steps = self.priorities.of_steps(seen)
        priorities = self.priorities.of_new(len(sources)) if of_steps is None else totals(of_steps[:, sources])
        entries = zip(self._encode(segments), priorities, strict=True)
        env_indices = unroll.env_indices[sources].tolist()
        rewards = totals(segments.raw_reward)
        endings = totals(segments.resets)

        by_class: list[list[Entry]] = [[], [], []]
        for env_index, entry, reward, ended in zip(env_indices, entries, rewards, endings, strict=True):
            pending = self.pending[env_index]
            if reward > 0:
                by_class[REWARDED].append(entry)
                by_class[LEADS_TO_REWARD] += pending
            else:
                pending.append(entry)
                if ended and self.config.classes == "all":
                    by_class[UNREWARDED] += pending
            if reward > 0 or ended:
                pending.clear()
        for buffer, settled in zip(self.buffers, by_class, strict=True):
            buffer.insert([block for block, _ in settled], [priority for _, priority in settled])

    def entries_in(self, unroll: Unroll) -> int:
        return unroll.width + int(unroll.resets[:-1].sum())

    def order(self, count: int) -> list[tuple[int, Order]]:
        """Each trajectory comes from any class that has some, with equal probability."""
        filled = [number for number, buffer in enumerate(self.buffers) if len(buffer.storage)]
        choices = torch.randint(len(filled), (count,))
        counts = np.bincount(choices, minlength=len(filled)).tolist()
        return [(number, self.buffers[number].order(n)) for number, n in zip(filled, counts, strict=True) if n]


def _cut_at_episode_ends(unroll: Unroll) -> tuple[Tensor, Tensor]:
    """Return the trajectory that each of N segments is in, [N], and which of its steps the segment has, [T, N]."""
    episode_of_step = unroll.resets.cumsum(0) - unroll.resets.long()  # counted from 0 in each trajectory
    episode_counts = episode_of_step[-1] + 1
    sources = torch.arange(unroll.width).repeat_interleave(episode_counts)
    episode_of_segment = torch.cat([torch.arange(count) for count in episode_counts.tolist()])
    in_segment = episode_of_step[:, sources] == episode_of_segment
    if unroll.valid is None:
        return sources, in_segment
    is_real = (in_segment & unroll.valid[:, sources]).any(0)  # a step that only resets is a segment of its own
    return sources[is_real], in_segment[:, is_real]
