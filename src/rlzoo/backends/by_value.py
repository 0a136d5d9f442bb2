"""Sending the user's own code to machines that cannot import it."""

import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType

import cloudpickle

from rlzoo import registry


@contextmanager
def own_modules_by_value() -> Iterator[None]:
    """Within this, cloudpickle takes classes and functions whole from plugins and from the user's own modules."""
    with ExitStack() as stack:
        for module in _own_modules():
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _own_modules() -> Iterator[ModuleType]:
    library_folders = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
    plugins = {module.__name__.partition(".")[0] for module in registry.plugins()}
    for module in list(sys.modules.values()):
        path = _source_file(module)
        if path is None:
            continue
        package = module.__name__.partition(".")[0]
        is_library = "site-packages" in path.parts or any(map(path.is_relative_to, library_folders))
        is_users = path.is_absolute() and not is_library and package not in ("rlzoo", "__main__")
        if is_users or package in plugins:
            yield module


def _source_file(module: object) -> Path | None:
    """Return the Python file of an ordinary module. `sys.modules` also holds aliases, stand-ins and native code."""
    if not isinstance(module, ModuleType):
        return None
    attributes = vars(module)  # `getattr` could make a lazy module load
    file = attributes.get("__file__")
    if isinstance(file, str) and file.endswith(".py") and sys.modules.get(attributes.get("__name__", "")) is module:
        return Path(file)
    return None
