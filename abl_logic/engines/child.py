"""The child process's side of a `Worker`."""

import gc
import importlib
import os
import pickle
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from abl_logic.errors import AblError

# OxiDD recurses once for each level of a diagram. On Windows, Python refuses a stack of 256 MiB or more.
_STACK_BYTES = 255 << 20
_replies: list[IO[bytes]] = []  # In a child, its pipe to the parent.


def pump(stream: IO[bytes], deliver: Callable[[Any], object]) -> None:
    """Deliver each message, and None once the other side has gone."""
    try:
        with stream, suppress(EOFError, pickle.UnpicklingError):  # The stream ends, perhaps within a message.
            while True:
                deliver(pickle.load(stream))
    finally:
        deliver(None)


def give_up(error: AblError) -> None:
    """From a callback that may not raise: in a child, report the error now and wait to be killed."""
    for replies in _replies:
        replies.write(pickle.dumps((None, error)))
        replies.flush()
        threading.Event().wait()


def _serve(requests: queue.SimpleQueue[Any], replies: IO[bytes]) -> None:
    _replies.append(replies)
    for module in sys.argv[1:]:
        importlib.import_module(module)
    service = None
    while True:
        make, method, arguments = requests.get()
        try:
            service = make() if make else service
            reply = pickle.dumps((True, getattr(service, method)(*arguments)))
        except AblError as error:
            reply = pickle.dumps((False, error))
        except BaseException:
            reply = pickle.dumps((False, RuntimeError(f"in the solver's process:\n{traceback.format_exc()}")))
        replies.write(reply)
        replies.flush()


def main() -> None:
    gc.set_threshold(200_000)  # A ground program is millions of small objects, none of them garbage.
    if sys.platform == "win32":
        import msvcrt

        msvcrt.SetErrorMode(msvcrt.SEM_NOGPFAULTERRORBOX)  # A crash would otherwise wait behind a dialog.
    # Keep the pipes to ourselves: a knowledge base may print, or try to read.
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    replies.write(pickle.dumps(os.getpid()))
    replies.flush()
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.stack_size(_STACK_BYTES)
    threading.Thread(target=_serve, args=(requests, replies), daemon=True).start()
    threading.stack_size(0)
    try:
        pump(incoming, lambda message: requests.put(message) if message else None)
    except BaseException:
        traceback.print_exc()
    sys.stderr.flush()
    os._exit(0)  # The parent has gone, so stop even in the middle of a call.
