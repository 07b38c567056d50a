"""Numbers, lists and tables as text."""

import math
from collections.abc import Iterable, Sequence

_LONGEST_LIST = 12


def large(number: int) -> str:
    return f"{number:,}" if number < 10**15 else magnitude(math.log10(number))


def magnitude(log10: float) -> str:
    """For numbers past a float's range too."""
    mantissa, _, carry = f"{10 ** (log10 % 1):.1e}".partition("e")
    return f"{mantissa} x 10^{math.floor(log10) + int(carry):,}"


def probability(log_prob: float) -> str:
    return magnitude(log_prob / math.log(10)) if -math.inf < log_prob <= -700 else f"{math.exp(log_prob):.4g}"


def counted(number: int, noun: str) -> str:
    return f"{large(number)} {noun}{'s' * (number != 1)}"


def listed(items: Iterable[object], joint: str = "and") -> str:
    """A long list keeps its first few items and its last."""
    texts = list(map(str, items))
    if len(texts) > _LONGEST_LIST:
        texts = [*texts[: _LONGEST_LIST // 2], "...", f"{texts[-1]} ({len(texts):,} in all)"]
    return f" {joint} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-4 else ("us", 1e6)
    return f"{float(f'{seconds * scale:.2g}'):g} {unit}"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
