"""The processes in which the sides of a comparison run, and the peers' environments."""

import atexit
import hashlib
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SETTINGS = "ABL_LOGIC_BENCHMARKS"  # The command's options reach every process through this variable.
SITE = "import sysconfig; print(sysconfig.get_path('purelib'))"


class Missing(Exception):
    """Data or a peer is not there. The message says what, and goes in the table."""


class Settings(NamedTuple):
    full: bool
    cpu: bool
    alone: bool
    data: str | None
    peers: str
    python: str


@cache
def settings() -> Settings:
    return Settings(**json.loads(os.environ[SETTINGS]))


@dataclass(frozen=True)
class Peer:
    """Another tool. With neither `requires` nor `checkout` it is a baseline that needs nothing more.

    `requires` is what follows `pip install`. It goes in an environment that also sees ours, so PyTorch and
    the rest are shared. `checkout` is `owner/name` on GitHub, and is imported from `name` under --peers.
    """

    name: str
    requires: str = ""
    checkout: str = ""
    python: tuple[int, int] = (3, 11)  # the lowest that it runs on

    @property
    def folder(self) -> Path:
        if not (folder := Path(settings().peers, self.checkout.rpartition("/")[2])).is_dir():
            raise Missing(f"needs a clone of github.com/{self.checkout} under --peers")
        return folder

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """What the function returns in the peer's process, which stays for later calls."""
        if settings().alone:
            raise Missing("--alone")
        if isinstance(side := _side_of(self), Missing):
            raise side
        return side.call(function, *arguments)

    def interpreter(self) -> str:
        base = sys.executable
        if sys.version_info < self.python:
            enough = f"import sys; sys.exit(sys.version_info < {self.python})"
            base = shutil.which(settings().python)
            if not base or subprocess.run([base, "-c", enough], capture_output=True).returncode:
                raise Missing("needs Python {}.{}: name one with --python".format(*self.python))
            base = _environment(base, [f"{ROOT}[abx]"], "python{}.{}".format(*self.python), is_shared=False)
        if not self.requires:
            return base
        return _environment(base, self.requires.split(), hashlib.md5(self.requires.encode()).hexdigest()[:8])


def _environment(base: str, requirements: list[str], name: str, is_shared: bool = True) -> str:
    """The interpreter of an environment that is made on first use."""
    from filelock import FileLock

    folder = Path(settings().peers, "environments", name)
    python = str(folder / ("Scripts" if os.name == "nt" else "bin") / "python")
    with FileLock(f"{folder}.lock"):
        if not (stamp := folder / "requirements.txt").exists():
            subprocess.run(
                [base, "-m", "venv", "--clear", *["--without-pip"] * is_shared, folder], check=True
            )
            if is_shared:
                own, shared = (
                    subprocess.check_output([each, "-c", SITE], text=True) for each in (python, base)
                )
                Path(own.strip(), "shared.pth").write_text(shared)
            pip = [python, "-m", "pip", "install", "--no-compile", "-c", ROOT / "scripts" / "constraints.txt"]
            ended = subprocess.run([*pip, *requirements], capture_output=True, text=True)
            if ended.returncode:
                Path(f"{folder}.log").write_text(ended.stdout + ended.stderr)
                raise Missing(f"pip failed: see environments/{name}.log under --peers")
            stamp.write_text("\n".join(requirements))
    return python


class Side:
    """A Python process in an empty folder, which calls what it is sent. Its output is shown on a failure."""

    def __init__(self, peer: Peer | None = None, paths: Sequence[Path] = ()) -> None:
        if peer and settings().alone:
            raise Missing("--alone")
        paths = [ROOT, *paths, *([peer.folder] if peer and peer.checkout else [])]
        python = peer.interpreter() if peer else sys.executable
        self.folder = Path(tempfile.mkdtemp(prefix="benchmark-"))
        variables = {
            "PYTHONPATH": os.pathsep.join([*map(str, paths), os.environ.get("PYTHONPATH", "")]),
            "ABL_LOGIC_CACHE": str(self.folder / "cache"),
            "TQDM_DISABLE": "1",
        }
        with (self.folder / "output.log").open("wb") as log:
            self.process = subprocess.Popen(
                [python, "-c", f"from {__name__} import serve; serve()"],
                cwd=self.folder,
                env=os.environ | variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.process.stdin.write(pickle.dumps(pickle.dumps((function, arguments))))
        self.process.stdin.flush()
        try:
            answer, error = pickle.load(self.process.stdout)
        except EOFError:
            raise RuntimeError((self.folder / "output.log").read_text()[-3000:] + "\nA side died.") from None
        if error:
            raise error
        return answer

    def close(self) -> None:
        self.process.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)


@cache
def _side_of(peer: Peer) -> Side | Missing:
    try:
        side = Side(peer)
    except Missing as reason:
        return reason
    atexit.register(side.close)
    return side


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    while requests.peek(1):
        request = pickle.load(requests)  # Still pickled, so that a failed import leaves the stream in step.
        try:
            function, arguments = pickle.loads(request)
            reply = pickle.dumps((function(*arguments), None))
        except Missing as reason:
            reply = pickle.dumps((None, reason))
        except Exception:
            reply = pickle.dumps((None, RuntimeError(traceback.format_exc())))
        replies.write(reply)
        replies.flush()


@cache
def _rows_of(module: str, function: str) -> Any:
    return getattr(__import__(module, fromlist=[function]), function)()


def next_row(module: str, function: str) -> Any:
    """In a comparison's process: its next row, or None at the end."""
    return next(_rows_of(module, function), None)
