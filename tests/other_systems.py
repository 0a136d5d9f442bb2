"""Makes a fresh interpreter on Linux lack what macOS or Windows lacks. It is no substitute for running there."""

import errno
import os
import platform
import re
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from unittest import mock

LINUX_ONLY = {"os": "sched_getaffinity sched_setaffinity memfd_create posix_fallocate"}
POSIX_ONLY = {
    "os": "fork killpg setsid getpgid getuid geteuid getloadavg mkfifo statvfs sysconf uname",
    "signal": "SIGHUP SIGQUIT SIGKILL SIGUSR1 SIGUSR2 SIGXCPU SIGALRM SIGPIPE SIGCHLD alarm pthread_sigmask",
    "faulthandler": "register",
    "socket": "AF_UNIX",
}
POSIX_MODULES = ["fcntl", "resource", "pwd", "grp", "termios"]
# These have code of their own for Windows, which they choose by `sys.platform`. So they load before anything goes.
LIBRARIES = ["filelock", "numba", "psutil", "torch", "torch._dynamo", "torch.utils.tensorboard", "multiprocessing"]


def become_macos():
    _take_away(LINUX_ONLY)
    platform.libc_ver = lambda *_: ("", "")
    _import_system_as("Darwin")


def become_windows():
    for name in LIBRARIES:
        import_module(name)
    platform.uname()  # which keeps its answer
    _take_away(LINUX_ONLY)
    _take_away(POSIX_ONLY)
    sys.modules.update(dict.fromkeys(POSIX_MODULES))
    platform.libc_ver = lambda *_: ("", "")
    sys.addaudithook(_refuse_as_windows_would)
    _import_system_as("Windows")


def _take_away(names_by_module):
    for module, names in names_by_module.items():
        for name in names.split():
            vars(import_module(module)).pop(name, None)


def _import_system_as(name):
    assert "rlzoo.runtime.system" not in sys.modules
    with mock.patch("platform.system", return_value=name):
        import_module("rlzoo.runtime.system")
    import_module("rlzoo.runtime.cgroups").MEMBERSHIP = Path("/no/such/file")


def _refuse_as_windows_would(event, arguments):
    if event == "os.symlink":
        raise OSError(errno.EPERM, "A required privilege is not held by the client")
    if event in ("open", "os.mkdir", "os.remove", "os.rename"):
        paths = arguments[: 2 if event == "os.rename" else 1]
        for path in (os.fsdecode(path) for path in paths if not isinstance(path, int)):
            if re.search(r'[<>:"|?*]', path):
                raise OSError(errno.EINVAL, "The filename is incorrect", path)
            if event in ("os.remove", "os.rename") and _is_in_use(os.path.realpath(path)):
                raise PermissionError(errno.EACCES, "The file is being used by another process", path)


def _is_in_use(path):
    """Return whether this process has a file open or mapped, or any below a folder."""
    in_use = [line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text("utf-8").splitlines()]
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # it has been closed since
            in_use.append(str(descriptor.readlink()))
    return any(name == path or name.startswith(f"{path}/") for name in in_use)
