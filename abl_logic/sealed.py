"""Cache files that end in a checksum of their content and their meaning, so that any damage shows."""

import hashlib
import logging
from pathlib import Path

from abl_logic.files import replacing

_SEAL_BYTES = 32

logger = logging.getLogger("abl_logic")


def read_sealed(path: Path, meaning: str = "") -> bytes | None:
    """None if the file is absent or damaged, or was written under another name or with another meaning."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[:-_SEAL_BYTES]
    return content if stored[-_SEAL_BYTES:] == _seal(path, meaning, content) else None


def write_sealed(path: Path, content: bytes, meaning: str = "") -> None:
    """A cache that cannot be written only costs time."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(content + _seal(path, meaning, content))
    except OSError as error:
        logger.info("%s is not cached: %s", path.name, error)


def _seal(path: Path, meaning: str, content: bytes) -> bytes:
    digest = hashlib.sha256(repr((path.name, meaning)).encode())
    digest.update(content)
    return digest.digest()
