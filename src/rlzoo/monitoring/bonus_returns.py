"""The bonus that each episode earned."""

from collections import defaultdict

import numpy as np

from rlzoo.unroll import Episode, UnrollStats


class BonusReturns:
    """Sums each environment's bonus across unrolls. An episode that was not seen whole gets no sum."""

    def __init__(self) -> None:
        self._running: dict[int, tuple[float, int]] = {}  # each environment's bonus and steps in its present episode

    def add(self, stats: UnrollStats) -> list[tuple[Episode, float]]:
        """Take an unroll, and return each episode that ended in it, with its whole bonus."""
        if "bonus" not in stats.steps:
            return []
        episodes_of = defaultdict(list)
        for episode in stats.episodes:
            episodes_of[episode.env_index].append(episode)
        resets = stats.steps["resets"]
        sums = []
        for trajectory, env_index in enumerate(stats.steps["env_index"][0].tolist()):
            # Where actors are independent, one environment can fill several trajectories.
            episodes = [episode for episode in episodes_of[env_index] if resets[episode.t, trajectory]]
            sums += self._add_trajectory(env_index, stats.steps["bonus"][:, trajectory], episodes)
        return sums

    def _add_trajectory(
        self, env_index: int, bonus: np.ndarray, episodes: list[Episode]
    ) -> list[tuple[Episode, float]]:
        earlier_bonus, earlier_steps = self._running.get(env_index, (0.0, 0))
        sums = []
        start = 0
        for episode in episodes:
            stop = episode.t + 1
            if episode.length <= stop - start:  # it began within this trajectory
                sums.append((episode, float(bonus[stop - episode.length : stop].sum())))
            elif episode.length == earlier_steps + stop - start:
                sums.append((episode, earlier_bonus + float(bonus[start:stop].sum())))
            earlier_bonus = 0.0
            earlier_steps = 0
            start = stop
        self._running[env_index] = (earlier_bonus + float(bonus[start:].sum()), earlier_steps + len(bonus) - start)
        return sums
