"""The program of an actor process. It reads its setup from standard input, then answers calls until told to end."""

import faulthandler
import os
import pickle
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from rlzoo.backends.host import Host
from rlzoo.backends.shared_ring import SharedRing
from rlzoo.runtime import system


@dataclass
class Setup:
    """What an actor process starts with."""

    job: bytes  # pickled apart, so that a failure to load it can be reported
    env_indices: range
    threads: int
    parent: int  # the learner's process id
    socket: int  # the descriptor over which calls and replies are announced
    calls: SharedRing
    replies: SharedRing


def main() -> None:
    faulthandler.enable()
    system.dump_stack_on_request()
    setup: Setup = pickle.load(sys.stdin.buffer)
    connection = Connection(setup.socket)
    host = Host(setup.job, setup.env_indices, setup.threads)
    threading.Thread(target=_watch, args=(setup, host), daemon=True).start()
    with closing(host), suppress(EOFError, ConnectionError):  # the learner has gone
        while True:
            call = setup.calls.read(connection.recv_bytes())
            reply = host.answer(call)
            connection.send_bytes(setup.replies.write(reply))


def _watch(setup: Setup, host: Host) -> None:
    """Show the learner how far the actor has come, and end the process if the learner dies."""
    while os.getppid() == setup.parent:
        setup.replies.counter[0] = host.progress
        time.sleep(0.2)
    time.sleep(2)  # for an idle actor to close its environments first
    system.kill_process_group(os.getpid())  # with whatever its environments started
