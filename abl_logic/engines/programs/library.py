"""Compiled programs by key: in memory, then on disk, and otherwise from whoever can build them."""

import hashlib
import marshal
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from abl_logic.engines.programs.forest import Forest, Tree
from abl_logic.engines.programs.store import Store

NOT_COMPILED = -1

_ENTRY_BYTES = 400  # about what Python needs to keep one more thing in a dict


class Built(NamedTuple):
    note: str  # what its language needs besides, such as the meaning of the evidence
    tree: Tree | None  # That a program does not compile is worth remembering too,
    lasting: bool = True  # unless it ran out of time or memory, which another day it may not.


class Program(NamedTuple):
    number: int  # in the forest, or NOT_COMPILED
    note: str


class Shelf:
    """What is in memory. A language keeps whatever it derives from the programs in `derived`."""

    def __init__(self) -> None:
        self.forest = Forest()
        self.programs: dict[bytes, Program] = {}
        self.derived: dict[Hashable, Any] = {}
        self._bytes = 0

    @property
    def size(self) -> int:
        return self.forest.size + self._bytes

    def charge(self, size: int) -> None:
        """For one more entry, of so many bytes."""
        self._bytes += _ENTRY_BYTES + size

    def add(self, key: bytes, built: Built) -> None:
        self.programs[key] = Program(self.forest.add(built.tree) if built.tree else NOT_COMPILED, built.note)
        self.charge(len(built.note))


class Library:
    """`origin` says all that its programs depend on besides their own keys.

    A full shelf is put aside whole. Queries that hold it stay valid, and the next one fills from the disk.
    """

    def __init__(self, origin: str, most_bytes: float) -> None:
        self._origin, self._most_bytes = origin, most_bytes
        self._store, self._shelf = Store(most_bytes), Shelf()
        self.built = 0
        """How many programs were in neither memory nor the store."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Library, (self._origin, self._most_bytes)

    def shelf(self) -> Shelf:
        if self._shelf.size > self._most_bytes:
            self._shelf = Shelf()
        return self._shelf

    def fetch(
        self, shelf: Shelf, keys: Sequence[str], build: Callable[[list[int]], list[Built]]
    ) -> list[Program]:
        """`build` gets the first place of each key that is new. One thread at a time may call this."""
        digests = [hashlib.sha256(f"{self._origin}\0{key}".encode()).digest() for key in keys]
        lacking: dict[bytes, int] = {}
        for at, digest in enumerate(digests):
            if digest not in shelf.programs:
                lacking.setdefault(digest, at)
        for digest, built in self._load(list(lacking)).items() if lacking else ():
            shelf.add(digest, built)
            del lacking[digest]
        if lacking:
            new = dict(zip(lacking, build(list(lacking.values())), strict=True))
            self.built += len(new)
            self._save(new)
            for digest, built in new.items():
                shelf.add(digest, built)
        return [shelf.programs[digest] for digest in digests]

    def _load(self, digests: list[bytes]) -> dict[bytes, Built]:
        records = {digest: marshal.loads(content) for digest, content in self._store.read(digests).items()}
        bodies = self._store.read({body for _, _, body in records.values() if body}) if records else {}
        return {
            digest: Built(note, Tree(order, bodies[body]) if body else None)
            for digest, (note, order, body) in records.items()
            if not body or body in bodies
        }

    def _save(self, new: dict[bytes, Built]) -> None:
        contents = {}
        for digest, (note, tree, lasting) in new.items():
            if tree:
                contents[body := tree.digest] = tree.body
                contents[digest] = marshal.dumps((note, tree.order, body))
            elif lasting:
                contents[digest] = marshal.dumps((note, b"", b""))
        self._store.write(contents)
