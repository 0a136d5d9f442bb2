"""Starting Ray on this machine without its reaching out to anything."""

import atexit
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from rlzoo.runtime import system
from rlzoo.runtime.environ import python_path, variables_set


@contextmanager
def kept_to_loopback(home: Path) -> Iterator[None]:
    """Let Ray's processes be started within this, with `home` as theirs.

    By default they listen on the machine's outward address and report usage. Even with that off, the head asks the
    metadata addresses of three clouds where it is, unless it finds a cluster's config in its home.
    """
    from ray._private import ray_constants

    (home / "ray_bootstrap_config.yaml").write_bytes(b"{}\n")
    environment = {
        "HOME": str(home),
        "PYTHONPATH": python_path(),  # some packages may be in the real home
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    # This process read the variable into a constant when it imported Ray.
    was_enabled = ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = False
    try:
        with variables_set(environment):
            yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = was_enabled


@cache
def _home() -> tempfile.TemporaryDirectory:
    """One for the life of this process, which remembers the token that Ray keeps there or in the real one."""
    home = tempfile.TemporaryDirectory(prefix="rlzoo-ray-")
    atexit.register(home.cleanup)
    if (Path.home() / ".ray").is_dir():
        Path(home.name, ".ray").symlink_to(Path.home() / ".ray")
    return home


@contextmanager
def connected(address: str | None, cores: int) -> Iterator[None]:
    """Join the cluster at `address`, or start one here. A connection that the program already has is used as it is."""
    import ray

    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        with ExitStack() as starting:
            if threading.current_thread() is threading.main_thread():  # Ray's handler would exit without saving
                starting.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            starting.callback(setattr, sys, "excepthook", sys.excepthook)
            quiet = {"configure_logging": False, "log_to_driver": False}
            if address:
                ray.init(address, **quiet)
            else:
                starting.enter_context(kept_to_loopback(Path(_home().name)))
                # The learner needs Ray's servers until it has saved. SIGTERM is left, since Ray ends them with it.
                starting.enter_context(system.warnings_blocked())
                # Looking for TPUs would also ask a metadata address.
                ray.init("local", num_cpus=cores, resources={"TPU": 0}, include_dashboard=False, **quiet)
        stack.callback(ray.shutdown)
        yield
