"""An object that lives in a child process.

Solvers can loop for ever, ignore Ctrl-C or end the process on a slip in a user's file. Only a process can
be given a hard limit on time and memory and be stopped at any moment.
"""

import atexit
import io
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

from abl_logic.engines import child
from abl_logic.engines.limits import Limits
from abl_logic.errors import BudgetError, KnowledgeError
from abl_logic.forks import at_fork, never_fork_within

_WATCH_SECONDS = 0.05
_REUSE_BELOW_BYTES = 300 << 20
_REUSE_UP_TO_THREADS = 7
_DIVISION_OVERFLOWED = -signal.SIGFPE, 0xC0000095  # exit statuses: the second is that of Windows

# Ctrl-C reaches only us, and we stop the child.
if sys.platform == "win32":
    _APART: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW}  # It gets a console of its own.
else:
    _APART: dict[str, Any] = {"start_new_session": True}


def cores() -> int:
    """The cores that this process may use, shared fairly among the ranks of a torchrun."""
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, usable // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))


class _Process:
    def __init__(self, *imports: str) -> None:
        self.parent = os.getpid()
        self.errors = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by kill
        path = os.pathsep.join(each for each in sys.path if isinstance(each, str))  # Imports ignore the rest.
        with _starting:
            self.popen = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {child.__name__} import main; main()", *imports],
                bufsize=0,  # A forked copy of a buffer would be locked for good, or be sent twice.
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self.errors,
                env={**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
                **_APART,
            )
            _started.add(self)
        self.replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        # The child adds its own: in a virtual environment on Windows, what we started only launches it.
        self._pids = [self.popen.pid]
        listening = self.popen.stdout, self._pids, self.replies
        threading.Thread(target=_listen, args=listening, daemon=True).start()
        self.owed = 0

    @property
    def usable(self) -> bool:
        return self.parent == os.getpid() and self.popen.poll() is None

    def send(self, *message: object) -> None:
        assert self.popen.stdin
        self.owed += 1
        unsent = memoryview(pickle.dumps(message))
        with suppress(OSError):  # On Windows no BrokenPipeError. A death is reported with the reply.
            while unsent:
                unsent = unsent[self.popen.stdin.write(unsent) :]

    def memory(self) -> int:
        try:
            return psutil.Process(self._pids[-1]).memory_info().rss
        except psutil.Error:
            return 0

    def is_lean(self) -> bool:
        """OxiDD now and then leaves a thread behind, and clingo never frees its symbols."""
        with suppress(psutil.Error):
            threads = psutil.Process(self._pids[-1]).num_threads()
            return threads <= _REUSE_UP_TO_THREADS and self.memory() < _REUSE_BELOW_BYTES
        return False

    def kill(self) -> None:
        if self.parent == os.getpid():
            assert self.popen.stdin
            self.popen.kill()
            self.popen.wait()
            self.errors.close()
            self.popen.stdin.close()


def _listen(pipe: Any, pids: list[int], replies: queue.SimpleQueue[Any]) -> None:
    child.pump(
        io.BufferedReader(pipe), lambda sent: (pids.append if type(sent) is int else replies.put)(sent)
    )


def _disown() -> None:
    """In a forked copy. While it held their pipes, the children would not notice their parent's end."""
    _idle.clear()
    for process in list(_started):
        assert process.popen.stdin
        process.popen.stdin.close()
        process.popen.returncode = 0  # It is not ours to wait for.


_idle: list[_Process] = []
_started: weakref.WeakSet[_Process] = weakref.WeakSet()
_starting = threading.RLock()  # Popen waits for the end of a pipe, which a copy made meanwhile would hold.
never_fork_within(_starting)
at_fork(after_in_child=_disown)


def start_early(*imports: str) -> None:
    """Have a child load these modules while the caller loads its own, for the next reusable worker."""
    if not _idle:
        _idle.append(_Process(*imports))


@atexit.register
def _kill_idle() -> None:
    while _idle:
        _idle.pop().kill()


def _retire(process: _Process, reusable: bool) -> None:
    spare = reusable and process.usable and not process.owed and len(_idle) < cores()
    if spare and process.is_lean():
        _idle.append(process)
    else:
        process.kill()


class Worker:
    """`make()` builds the object in a child on first use, and again after a child was lost.

    `name` starts its error messages. A `reusable` child leaves no state behind, and may serve another
    worker later, which saves starting Python.
    """

    def __init__(
        self, make: Callable[[], object], name: str, limits: Limits, *, reusable: bool = False
    ) -> None:
        self._recipe = make, name, limits, reusable
        self._process: _Process | None = None
        self._finalizer: Callable[[], object] = lambda: None

    def __getstate__(self) -> tuple[Any, ...]:
        return self._recipe

    def __setstate__(self, recipe: tuple[Any, ...]) -> None:
        Worker.__init__(self, *recipe[:3], reusable=recipe[3])

    def call(self, method: str, *arguments: object, doing: str, seconds: float | None = None) -> Any:
        self.send(method, *arguments)
        return self.receive(doing, seconds)

    def send(self, method: str, *arguments: object) -> None:
        """Start a call, so that several workers can run at once."""
        make, _, _, reusable = self._recipe
        if self._process and self._process.usable and not self._process.owed:
            self._process.send(None, method, arguments)
            return
        self.close()
        process = None
        with suppress(IndexError):
            while reusable and not (process and process.usable):
                process = _idle.pop()
        self._process = process if process and process.usable else _Process()
        self._finalizer = weakref.finalize(self, _retire, self._process, reusable)
        self._process.send(make, method, arguments)

    def receive(self, doing: str, seconds: float | None = None) -> Any:
        """The call's value, or its exception. `doing` names the work in errors about limits."""
        try:
            succeeded, value = self._await(doing, seconds)
        except BaseException:
            self.close()
            raise
        if not succeeded:
            self.close()
            raise value
        return value

    def close(self) -> None:
        self._finalizer()
        self._process = None

    def _await(self, doing: str, seconds: float | None) -> tuple[bool, Any]:
        (_, name, limits, _), process = self._recipe, self._process
        assert process
        seconds = limits.seconds if seconds is None else seconds
        waited = 0.0
        while True:
            start = time.monotonic()
            with suppress(queue.Empty):
                reply = process.replies.get(timeout=_WATCH_SECONDS)
                break
            # Time for which this process was suspended is not the child's fault.
            waited += min(time.monotonic() - start, 10 * _WATCH_SECONDS)
            if waited > seconds:
                raise BudgetError(f"{name}: {doing} passed the limit of {seconds:g} s")
            if process.memory() > limits.memory_gb * 2**30:
                raise BudgetError(f"{name}: {doing} passed the limit of {limits.memory_gb:g} GB of memory")
        if reply is None:
            status = process.popen.wait()
            process.errors.seek(0)
            last_words = process.errors.read().decode(errors="replace").strip().splitlines()[-1:]
            last_words += ["an integer overflowed in a division"] * (status in _DIVISION_OVERFLOWED)
            raise KnowledgeError(
                ": ".join([name, f"the solver died with status {status} while {doing}", *last_words])
            )
        process.owed -= reply[0] is not None  # None: it gave up in the middle of the call.
        return reply
