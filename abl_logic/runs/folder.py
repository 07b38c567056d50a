"""What a run's folder holds, and who may write to it.

run.json: every option as it was resolved, the versions, and fingerprints of the knowledge base and data.
kb: a copy of the knowledge base, with the files that it includes.
log.jsonl: about 200 lines with `loss`, and one an epoch with the skipped examples and, up to ten times,
accuracy on 2,000 held-out inputs. Nothing is chosen by that accuracy.
checkpoint.pt: the whole state of training, until the run finishes.
weights.pt: the final networks, and the learned priors of unknowns.
learned.lp or .pl: the knowledge base with its learned rules written in, if it left any open.
model: the configuration and tokenizer of a pretrained model.
metrics.json: the fields below.

test: `symbol_accuracy` and `reasoning_accuracy`.
train_seconds, compile_seconds: the first includes the second and any restart, but not reading or testing.
engine, method, marginals, approximate_share: how it reasoned, and whether any marginals were estimates.
examples, overlap, skipped: the splits' sizes, the inputs that they share, and what was left out.
priors, augmented, events: learned priors, whether each network's images were distorted, and recoveries.
learned: the `verdict` on learned rules, each rule with its evidence, and the runners-up.
explained: the part of a typical held-out result's surprise that the network removes. Under a half, the task
    has not been learned. It needs the compiled engine, and reads no true label.

All but the log are written atomically, and the JSON and `.pt` files carry a format version.
"""

import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import filelock

from abl_logic.data.reading import Reading
from abl_logic.errors import InputError
from abl_logic.files import replacing
from abl_logic.knowledge import KnowledgeBase, load_kb
from abl_logic.runs.options import Options

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Record:
    """All that is settled before training starts."""

    options: Options
    engine: str
    kb_file: str  # Within the folder's copy.
    kb_fingerprint: str
    data_fingerprint: str
    input_shape: list[int]  # Empty for sentences.
    input_is_pixels: bool
    width: int
    prior_shares: dict[str, list[float]]
    versions: dict[str, str]
    data_version: int
    image_white: int | None
    information: float  # The share of the labels' bits that the results settle.

    def reading(self, stream: bool | None = None) -> Reading:
        """How the run read its data."""
        return Reading(None, stream, tuple(self.input_shape), self.image_white, self.data_version)


def _record_from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that a record has gained, with the values that describe what release 0.1.0 did."""
    return fields | {"data_version": 1, "image_white": None, "information": 1.0}


class Folder:
    def __init__(self, path: str | Path) -> None:
        self.path = path = Path(path)
        self.record, self.kb, self.log = path / "run.json", path / "kb", path / "log.jsonl"
        self.checkpoint, self.weights = path / "checkpoint.pt", path / "weights.pt"
        self.model = path / "model"  # The configuration and tokenizer of a pretrained one.
        self.metrics = path / "metrics.json"  # Written last: a run that has it is finished.
        self._lock = path / ".abl_logic.lock"

    @property
    def learned(self) -> Path:
        """If the knowledge base left rules open."""
        return in_prolog if (in_prolog := self.path / "learned.pl").exists() else self.path / "learned.lp"

    @classmethod
    def new(cls, name: str) -> "Folder":
        for number in itertools.count(1):
            try:
                (path := Path("runs", f"{name}-{number}")).mkdir(parents=True)
            except FileExistsError:
                continue
            break
        return cls(path)

    def require_writable(self, resume: bool) -> None:
        if self.metrics.exists() and not resume:
            raise InputError(
                f"{self.path} holds a finished run, which is never overwritten: pass another --out"
            )
        if self.checkpoint.exists() and not resume:
            raise InputError(f"{self.path} holds an unfinished run: add --resume, or pass another --out")
        ours = self.record.exists() or self._lock.exists()
        if not ours and self.path.exists() and (self.path.is_file() or any(self.path.iterdir())):
            raise InputError(f"{self.path} is neither a run nor an empty folder: pass another --out")
        if self.record.exists():
            self.read_record()

    @contextmanager
    def claimed(self, resume: bool) -> Iterator[None]:
        """Keep other processes out. The system lifts the lock if this one dies."""
        self.require_writable(resume)
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self._lock).acquire(blocking=False)
        except filelock.Timeout as error:
            raise InputError(f"another process is training into {self.path}") from error
        with lock:
            if self.metrics.exists():
                raise InputError(f"another process has just finished the run in {self.path}")
            for file in self.record, self.log, self.checkpoint, self.weights, self.learned, self.metrics:
                for half_written in self.path.glob(f".*.{file.name}"):
                    half_written.unlink()
            yield

    def begin(self, record: Record, kb: KnowledgeBase) -> None:
        for name, text in copied_sources(kb).items():
            (self.kb / name).parent.mkdir(parents=True, exist_ok=True)
            write_text(self.kb / name, text)
        write_json(self.record, asdict(record))

    def read_record(self) -> Record:
        if not self.record.is_file():
            raise InputError(f"{self.path} is not a run's folder: it has no {self.record.name}")
        version, fields = _read_versioned(self.record)
        try:
            fields = _record_from_version_1(fields) if version == 1 else fields
            return Record(Options(**fields.pop("options")), **fields)
        except (KeyError, TypeError) as error:
            raise InputError(f"{self.record} is damaged: {error}") from error


def open_kb(path: str | Path, options: Options, engine: str) -> KnowledgeBase:
    return load_kb(path, constants=options.constants or None, engine=engine, max_err=options.max_err)


def copied_sources(kb: KnowledgeBase) -> dict[str, str]:
    """The knowledge base's files, main one first, under names that keep its relative includes working."""
    sources = {path.resolve(): text for path, text in kb.sources.items()}
    root = os.path.commonpath([path.parent for path in sources])
    return {path.relative_to(root).as_posix(): text for path, text in sources.items()}


def write_text(path: Path, text: str) -> None:
    try:
        with replacing(path) as scratch:
            scratch.write_text(text, "utf-8", newline="")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def write_json(path: Path, fields: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=2) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    return _read_versioned(path)[1]


def _read_versioned(path: Path) -> tuple[int, dict[str, Any]]:
    try:
        fields = json.loads(path.read_bytes())
        version = fields.pop("format_version")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or was not written by abl_logic") from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{path} has format version {version}; this release reads up to {FORMAT_VERSION}")
    return version, fields
