"""The bonus that each episode earned."""

from collections import defaultdict

from rlzoo.unroll import Episode, UnrollStats


class BonusReturns:
    """Sums each environment's bonus across unrolls. An episode that was not seen whole gets no sum."""

    def __init__(self) -> None:
        self._running: dict[int, tuple[float, int]] = {}  # the sum and the steps so far, by slot

    def of(self, tally: UnrollStats) -> list[tuple[Episode, float]]:
        if "bonus" not in tally.steps:
            return []
        bonus, resets, found = tally.steps["bonus"], tally.steps["resets"], []
        by_slot = defaultdict(list)
        for episode in tally.episodes:
            by_slot[episode.env_index].append(episode)
        for column, slot in enumerate(tally.steps["env_index"][0].tolist()):
            (earlier, count), start = self._running.get(slot, (0.0, 0)), 0
            # Where actors are independent, a slot can fill several columns.
            for episode in (episode for episode in by_slot[slot] if resets[episode.t, column]):
                stop = episode.t + 1
                if episode.length <= stop - start:
                    found.append((episode, float(bonus[stop - episode.length : stop, column].sum())))
                elif episode.length == count + stop - start:
                    found.append((episode, earlier + float(bonus[start:stop, column].sum())))
                earlier, count, start = 0.0, 0, stop
            self._running[slot] = earlier + float(bonus[start:, column].sum()), count + tally.length - start
        return found
