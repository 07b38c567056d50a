"""How much a knowledge base may ask of the machine."""

from dataclasses import dataclass, fields

from abl_logic.errors import InputError


@dataclass(frozen=True)
class Limits:
    """Pass one to `load_kb(limits=...)` to change them."""

    seconds: float = 60
    """To ground one length, and again to compile it."""
    memory_gb: float = 6
    """For each solver process."""
    rules: int = 5_000_000
    """In a ground program."""
    nodes: int = 1 << 22
    """For one attempt to compile, beyond a share for each rule; 8 times as many under `engine="compiled"`."""
    labellings: int = 1 << 22
    """Listed one by one, to compile by enumeration or for a solver's exact sums."""
    budget: float = 10
    """Seconds an example, for a query that names no budget."""
    cache_gb: float = 1
    """For the programs of single examples: in memory, and again on disk."""

    @classmethod
    def of(cls, limits: "Limits | None") -> "Limits":
        if not isinstance(limits, Limits | None):
            raise InputError(f"limits must be a Limits, such as Limits(seconds=600), not {limits!r}")
        return limits or cls()

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not (isinstance(value, int | field.type) and value > 0):
                raise InputError(f"the limit {field.name} must be a positive number, not {value!r}")
