"""What runs are scored by: their returns, a number from their episodes' infos, or anything else that they logged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rlzoo.errors import ConfigError, unknown
from rlzoo.reports.reading import Record
from rlzoo.reports.settings import TESTING

RETURN = "return"


@dataclass(frozen=True)
class Metric:
    """The default is the return of training episodes."""

    name: str = RETURN
    column: str | None = RETURN  # in episodes.csv, or None for a metric that is read from metrics.jsonl
    lower_is_better: bool = False

    @property
    def is_return(self) -> bool:
        return self.name in (RETURN, "test_return")

    @property
    def is_from_tests(self) -> bool:
        """A second student's tests are logged under its name, as in `antagonist/test_return`."""
        return not self.column and any(part.startswith("test_") for part in self.name.split("/")[:2])

    @property
    def depends_on(self) -> tuple[str, ...]:
        """The settings that change what it measures, though not what is learnt."""
        if not self.is_from_tests:
            return ()
        return (*TESTING, "test.levels") if self.name.endswith("test_solve_rate") else TESTING

    @property
    def sign(self) -> int:
        """A score times this is higher where it is better."""
        return -1 if self.lower_is_better else 1


def of_episodes(records: Sequence[Record]) -> list[Metric]:
    """Return the metrics that have a value for each episode: the return, and the numbers in the last info."""
    keys = dict.fromkeys(key for record in records for key in record.info_keys)
    return [Metric(), *(Metric(f"info/{key}", f"info.{key}") for key in keys)]


def find_metric(name: str, records: Sequence[Record], *, lower_is_better: bool = False) -> Metric:
    """Return the metric of this name, which some run must have. `KEY` stands for `info/KEY` unless it is logged too."""
    known = {logged: Metric(logged, column=None) for record in records for logged in record.logged}
    # The episodes themselves say more than their logged means do.
    known |= {metric.name: metric for metric in of_episodes(records)} | {"mean_return": Metric()}
    if metric := known.get(name) or known.get(f"info/{name}"):
        return replace(metric, lower_is_better=lower_is_better)
    hint = str(unknown("metric", name, known)).partition(" Choose from")[0]
    if name.startswith("test_") and "test_return" not in known:
        hint = f"Unknown metric '{name}'. Runs have tests only if they set a period, such as test.every_steps."
    raise ConfigError(f"{hint} These runs have: {', '.join(sorted(known))}.")
