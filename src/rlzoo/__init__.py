"""Deep reinforcement learning from interchangeable parts, composed by Hydra into one trainer loop."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rlzoo.errors import ConfigError, RlzooError, RunError
from rlzoo.registry import register
from rlzoo.version import __version__

if TYPE_CHECKING:
    from rlzoo.config.composition import compose
    from rlzoo.inference.agent import Agent
    from rlzoo.inference.evaluation import evaluate
    from rlzoo.inference.exporting import export
    from rlzoo.inference.loading import load
    from rlzoo.inference.playback import play
    from rlzoo.inference.scores import Evaluation
    from rlzoo.inference.sweep_scores import Evaluations
    from rlzoo.reports import plot, report
    from rlzoo.training.callbacks import Status
    from rlzoo.training.train import Run, train

__all__ = [
    "Agent",
    "ConfigError",
    "Evaluation",
    "Evaluations",
    "RlzooError",
    "Run",
    "RunError",
    "Status",
    "__version__",
    "compose",
    "evaluate",
    "export",
    "load",
    "play",
    "plot",
    "register",
    "report",
    "train",
]

# These import torch or other slow libraries, so they load on first use and `--help` stays quick.
_MODULE_OF = {
    "Agent": "inference.agent",
    "load": "inference.loading",
    "compose": "config.composition",
    "Evaluation": "inference.scores",
    "Evaluations": "inference.sweep_scores",
    "Status": "training.callbacks",
    "evaluate": "inference.evaluation",
    "export": "inference.exporting",
    "play": "inference.playback",
    "plot": "reports",
    "report": "reports",
    "Run": "training.train",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'rlzoo' has no attribute {name!r}")
    return getattr(import_module(f"rlzoo.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
