"""Real, separate Python processes that skip the seconds of importing torch, by forking from a server that has.

The server has only imported modules. It has run nothing, and has not looked for plugins.
"""

import atexit
import fcntl
import gc
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

PRELOADED = ["torch", "torch._dynamo", "numba", "numba.np.arraymath", "rlzoo.training.train"]
MOST_DESCRIPTORS = 16


class ForkedPython:
    """`python ARGUMENTS`, with the parts of `subprocess.Popen` that tests use. Its pipes are of text."""

    def __init__(
        self, arguments, *, stdin=None, stdout=None, stderr=None, env=None, start_new_session=False, pass_fds=()
    ):
        self.args = arguments
        self.returncode = None
        self.stdin = self.stdout = self.stderr = None
        self._waiter, theirs = socket.socketpair()
        with theirs, ExitStack() as copies:
            streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            descriptors = []
            for number, (name, stream) in enumerate(streams.items()):
                descriptors.append(self._descriptor_for(name, number if stream is None else stream))
                copies.callback(os.close, descriptors[-1])
            socket.send_fds(_server(), [b"!"], [theirs.fileno(), *descriptors, *pass_fds])
        environment = dict(os.environ if env is None else env)
        request = [arguments, str(Path.cwd()), environment, start_new_session, [0, 1, 2, *pass_fds]]
        self._waiter.sendall(json.dumps(request).encode())
        self._waiter.shutdown(socket.SHUT_WR)
        self._replies = self._waiter.makefile("rb", buffering=0)
        self.pid = int(self._replies.readline())

    def _descriptor_for(self, name, stream):
        if stream == subprocess.DEVNULL:
            return os.open(os.devnull, os.O_RDWR)
        if stream != subprocess.PIPE:
            return os.dup(stream if isinstance(stream, int) else stream.fileno())
        reader, writer = os.pipe()
        if name == "stdin":
            self.stdin = os.fdopen(writer, "w")
            return reader
        setattr(self, name, os.fdopen(reader))
        return writer

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._waiter], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._waiter, self._replies:
                self.returncode = int(self._replies.readline())
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def communicate(self, timeout=None):
        """Return its output and errors once it has ended. It is killed if it outlasts `timeout`."""
        with ThreadPoolExecutor() as threads:
            reads = [pipe and threads.submit(pipe.read) for pipe in (self.stdout, self.stderr)]
            try:
                self.wait(timeout)
            finally:
                self.kill()
            return tuple(read and read.result() for read in reads)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            pipe.close()
        self.wait()


def fork_actor(command, *, stdin, descriptors, environ):
    """Do as `rlzoo.runtime.system.start_process_group` does with an actor's command."""
    # An actor ends once its parent is not the learner, and this one's parent only waits on the learner's behalf.
    preamble = f"import os, sys; os.getppid = lambda: {os.getpid()}"
    preamble += "; sys.path[:] = os.environ['PYTHONPATH'].split(os.pathsep)"
    arguments = ["-c", preamble + command[-1]]
    return ForkedPython(arguments, stdin=stdin, env=environ, start_new_session=True, pass_fds=descriptors)


@cache
def _server():
    """Start the server, and return the socket whose closing ends it."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, __file__, str(theirs.fileno())]
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=quiet, stdout=quiet, pass_fds=[theirs.fileno()])
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _serve(requests):
    """Return only in a forked process, with the arguments that it is to run."""
    gc.disable()
    for name in PRELOADED:
        import_module(name)
    gc.freeze()  # or each fork's collections would copy all of the server's memory
    gc.enable()
    while True:
        message, descriptors, *_ = socket.recv_fds(requests, 1, MOST_DESCRIPTORS)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if not message:
            os._exit(0)
        if os.fork() == 0:
            requests.close()
            return _fork_and_wait(socket.socket(fileno=descriptors[0]), descriptors[1:])
        for descriptor in descriptors:
            os.close(descriptor)


def _fork_and_wait(test, streams):
    """Only a parent learns how a process ended, so this one stays to tell the test."""
    with test.makefile("rb") as request:
        arguments, folder, environment, new_session, numbers = json.load(request)
    if pid := os.fork():
        try:
            for descriptor in streams:
                os.close(descriptor)
            test.sendall(b"%d\n" % pid)
            test.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    test.close()
    if new_session:
        os.setsid()
    _renumber(streams, numbers)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    sys.modules["numpy"].random.seed()
    return arguments


def _renumber(descriptors, numbers):
    """They go by way of higher numbers, since one may hold the number that another is to have."""
    copies = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, max(numbers) + 1) for descriptor in descriptors]
    for descriptor in descriptors:
        os.close(descriptor)
    for copy, number in zip(copies, numbers, strict=True):
        os.dup2(copy, number)
        os.close(copy)


def _run(arguments):
    """Do as the interpreter would with `-c CODE`, `-m MODULE` or a script."""
    sys.orig_argv = [sys.executable, *arguments]
    match arguments:
        case ["-c", code, *rest]:
            sys.argv = ["-c", *rest]
            sys.path[0] = ""
            main = sys.modules["__main__"] = ModuleType("__main__")
            exec(compile(code, "<string>", "exec"), vars(main))
        case ["-m", module, *rest]:
            sys.argv = ["-m", *rest]
            sys.path[0] = str(Path.cwd())
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *_]:
            sys.argv = arguments
            sys.path[0] = str(Path(script).resolve().parent)
            runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    _run(_serve(socket.socket(fileno=int(sys.argv[1]))))
