"""The options of a run. Loads nothing heavy, so that `--help` can show their defaults."""

from dataclasses import dataclass, field, replace
from typing import Any

from abl_logic.errors import InputError

# These may differ when a run is resumed. The knowledge base and the data are compared by content instead.
CHANGEABLE = {"kb", "data", "device", "stream", "checkpoint_seconds", "tensorboard"}


@dataclass(frozen=True)
class Options:
    """None stands for "suit it to the data"; a run's record holds what was chosen."""

    kb: str
    constants: dict[str, str] = field(default_factory=dict)
    engine: str = "auto"
    budget: float = 1.0
    max_err: float = 1e-10
    data: str = "digits"
    examples: int | None = None
    test_share: float = 0.2
    image_size: int | None = None
    stream: bool | None = None
    method: str | None = None
    top_k: int | None = None
    prior: str | None = None
    labeled_ratio: float = 0.0
    model: str | None = None
    epochs: float | None = None
    batch_size: int | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    augment: bool | None = None  # In a record, None is a trial during training; the metrics hold its outcome.
    precision: str = "auto"
    seed: int = 0
    device: str = "cpu"
    checkpoint_seconds: float = 30.0
    tensorboard: bool = False

    def resumed_with(self, given: dict[str, Any]) -> "Options":
        for name in sorted(given.keys() - CHANGEABLE):
            if given[name] != getattr(self, name):
                raise InputError(
                    f"this run began with {name.replace('_', '-')} {getattr(self, name)}, and cannot be "
                    f"resumed with {given[name]}: leave the option out, or start a new run"
                )
        return replace(self, **given)
