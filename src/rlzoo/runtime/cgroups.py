"""The limits that a container or a scheduler sets through Linux's control groups, in either version.

A limit binds every group below it. Slurm sets it on the job, and runs each task several groups further down.
"""

import math
import os
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
_UNLIMITED = ("max", "-1")
# The entries of memory.stat, in versions 2 and 1, for what the kernel cannot take back as it can cached files.
_HELD = (("anon", "shmem"), ("total_rss", "total_shmem"))


def cpu_quota() -> float:
    """Return how many cores' worth of time this process may use, or infinity."""
    quotas = [math.inf]
    for group in _groups("cpu"):
        words = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if words and words[0] not in _UNLIMITED:
            quota, period = map(int, words)
            quotas.append(quota / period)
    return min(quotas)


def free_memory(own_bytes: int) -> float:
    """Return the bytes left under the tightest limit, or infinity. This process holds `own_bytes` itself."""
    free = [math.inf]
    for group in _groups("memory"):
        words = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if words and words[0] not in _UNLIMITED:
            free.append(int(words[0]) - max(own_bytes, _held_bytes(group)))
    return max(0, min(free))


def _held_bytes(group: Path) -> int:
    words = _words(group / "memory.stat")
    sizes = dict(zip(words[::2], words[1::2], strict=True))
    return max(sum(int(sizes.get(name, 0)) for name in names) for names in _HELD)


def _groups(controller: str) -> list[Path]:
    """Return the folders of this process's group and of those above it. A container may show only the topmost."""
    folders = []
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        if not controllers:  # version 2 has one tree for all
            folders += [MOUNT / level for level in (group, *group.parents)]
        elif controller in controllers.split(","):
            folders += [MOUNT / controller / level for level in (group, *group.parents)]
    return folders


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:  # a group has files only for the controllers that are on, and other systems have none
        return ""
