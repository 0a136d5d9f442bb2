import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

import rlzoo
from rlzoo.runs.locks import try_lock


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def no_flock(request, monkeypatch):
    """Answer as such a file system does. None can be mounted in a test."""

    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", refuse)


def assert_exclusive(path):
    first = try_lock(path)
    assert first is not None
    assert try_lock(path) is None
    first.release()
    assert try_lock(path) is not None


def test_a_lock_has_one_holder_at_a_time():
    assert_exclusive(Path("lock"))


@pytest.mark.slow
def test_without_flock_a_dead_holders_lock_is_taken_over(no_flock):
    program = "import filelock, os; lock = filelock.SoftFileLock('lock.holder'); lock.acquire(); os._exit(0)"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert Path("lock.holder").exists()
    assert_exclusive(Path("lock"))


def test_without_flock_a_run_starts_and_resumes_and_keeps_others_out(no_flock, small_run):
    assert rlzoo.train("resume=small", "total_steps=320").summary["steps"] == 320
    lock = try_lock(small_run.dir / ".lock")
    with pytest.raises(rlzoo.ConfigError, match=r"in use.*delete .*\.lock\.holder"):
        rlzoo.train("resume=small", "total_steps=384")
    lock.release()
