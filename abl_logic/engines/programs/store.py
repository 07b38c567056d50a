"""The programs that any run has compiled, in one SQLite file that forgets the oldest."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress

from abl_logic.files import cache_folder
from abl_logic.sealed import sealed, unsealed

logger = logging.getLogger("abl_logic")

_DAMAGED = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB


class Store:
    """A cache that cannot be read or written only costs time."""

    def __init__(self, most_bytes: float) -> None:
        self._most_bytes = most_bytes

    def read(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """Those that are there, and undamaged."""
        found = {}
        with _opened() as database:
            if not database:
                return {}
            for key in keys:
                for (stored,) in database.execute(
                    "SELECT CAST(content AS BLOB) FROM kept WHERE key = ?", (key,)
                ):
                    if content := unsealed(stored or b"", key.hex()):
                        found[key] = content
        return found

    def write(self, contents: Mapping[bytes, bytes]) -> None:
        with _opened() as database:
            if not database:
                return
            rows = ((key, sealed(content, key.hex())) for key, content in contents.items())
            database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?)", rows)
            while _bytes_used(database) > self._most_bytes:
                oldest = "SELECT rowid FROM kept ORDER BY rowid LIMIT (SELECT count(*) / 8 + 1 FROM kept)"
                if not database.execute(f"DELETE FROM kept WHERE rowid IN ({oldest})").rowcount:
                    break


def _bytes_used(database: sqlite3.Connection) -> int:
    pages, spare, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - spare) * size


@contextmanager
def _opened() -> Iterator[sqlite3.Connection | None]:
    """One transaction, on a connection of its own, which no thread or forked process then shares."""
    path, began = cache_folder() / "programs.sqlite", False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=2)) as database, database:
            database.execute("PRAGMA synchronous = OFF")  # The seals show what a crash has spoilt.
            database.execute("PRAGMA auto_vacuum = FULL")
            database.execute("CREATE TABLE IF NOT EXISTS kept (key BLOB UNIQUE, content BLOB)")
            database.execute("BEGIN")
            began = True
            yield database
    except (OSError, sqlite3.Error) as error:
        logger.info("%s is not in use: %s", path, error)
        if getattr(error, "sqlite_errorcode", None) in _DAMAGED:
            with suppress(OSError):
                path.unlink()
        if not began:
            yield None
