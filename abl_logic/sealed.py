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
    return unsealed(stored, path.name, meaning)


def write_sealed(path: Path, content: bytes, meaning: str = "") -> None:
    """A cache that cannot be written only costs time."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(sealed(content, path.name, meaning))
    except OSError as error:
        logger.info("%s is not cached: %s", path.name, error)


def sealed(content: bytes, *meaning: str) -> bytes:
    return content + _seal(meaning, content)


def unsealed(stored: bytes, *meaning: str) -> bytes | None:
    content = stored[:-_SEAL_BYTES]
    return content if stored[-_SEAL_BYTES:] == _seal(meaning, content) else None


def _seal(meaning: tuple[str, ...], content: bytes) -> bytes:
    digest = hashlib.sha256(repr(meaning).encode())
    digest.update(content)
    return digest.digest()
