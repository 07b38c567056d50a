"""Where we keep files between runs, and how we write them so that a crash leaves none half-written."""

import os
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

# Windows replaces no file that is open, as it is for a moment when a virus scanner or a reader looks at it.
_PAUSES = (0.01, 0.03, 0.1, 0.3, 1, 3) if sys.platform == "win32" else ()


def cache_folder() -> Path:
    return Path(os.environ.get("ABL_LOGIC_CACHE") or platformdirs.user_cache_path("abl_logic"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` once the block has written it whole."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        for pause in _PAUSES:
            with suppress(PermissionError):
                scratch.replace(path)
                return
            time.sleep(pause)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
