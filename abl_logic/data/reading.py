"""How data is read. A run records it, so as to read the same examples again, and new inputs alike."""

from dataclasses import dataclass

Shape = tuple[int, ...]

# Version 1 split by names and not contents, laid all images on white, kept the upper byte of 16 bits, closed
# the gaps in lists, took float32 results as exact, put only a sample of the inputs in its fingerprint, and
# made examples of what does not compile by search alone.
DATA_VERSION = 2


@dataclass(frozen=True)
class Reading:
    size: int | None = None  # Of the square to resize image files to.
    stream: bool | None = None
    shape: Shape | None = None  # Of an input. If it is not given, it and `white` are taken from the data.
    white: int | None = None  # The value of white in 16-bit image files.
    version: int = DATA_VERSION
    longest_side: int = 96  # Larger image files are scaled down to this, unless a size is asked for.

    @property
    def keeps_gaps(self) -> bool:
        return self.version > 1
