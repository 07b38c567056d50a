"""The one training loop of the mapping networks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import nn

from abl_logic.concepts.data import ConceptData, with_labels
from abl_logic.errors import InputError

Logits = Callable[[torch.Tensor], torch.Tensor]  # example numbers -> [examples, concepts]


@dataclass(frozen=True, kw_only=True)
class Training:
    """AdamW for at most `steps` batches. The validation loss is checked every `check_every` steps; the best
    weights are kept, and training ends after `patience` checks with no gain.
    """

    steps: int = 1000
    batch_size: int = 128
    learning_rate: float = 5e-3
    weight_decay: float = 0.01
    check_every: int = 25
    patience: int = 6
    seed: int = 0
    device: str = "cpu"

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "learning_rate", "check_every", "patience"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be positive, not {getattr(self, name)}")

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """Draw from our own seed, and leave the caller's random stream as it was."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            yield

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.AdamW(
            network.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )

    def batches(self, rows: torch.Tensor) -> Iterator[torch.Tensor]:
        """Shuffled batches of about equal size, without end."""
        random = torch.Generator().manual_seed(self.seed)
        while True:
            yield from rows[torch.randperm(len(rows), generator=random)].tensor_split(
                -(-len(rows) // self.batch_size)
            )

    def predict(self, logits: Logits, rows: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            return torch.cat([logits(part).cpu() for part in rows.split(4 * self.batch_size)])


def concept_losses(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Each concept's mean cross-entropy over the examples that have its label."""
    labels = labels.to(logits.device)
    known = ~labels.isnan()
    losses = nn.functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), reduction="none")
    return (losses * known).sum(0) / known.sum(0).clamp(min=1)


def fit(
    network: nn.Module,
    logits: Logits,
    data: ConceptData,
    labels: torch.Tensor,
    training: Training,
    *,
    separate: bool,
    extra_loss: Callable[[int], torch.Tensor] | None = None,
) -> None:
    """Train `network`, which `logits` runs, and leave it with its best weights.

    With `separate`, the network is `Heads`, and each head stops, and keeps its best, by itself.
    """
    validation = with_labels(labels, data.validation)
    optimizer = training.optimizer(network)
    parts = labels.shape[1] if separate else 1
    best = [values.detach().clone() for values in network.parameters()]
    best_loss, waited = torch.full((parts,), torch.inf), torch.zeros(parts)
    batches = training.batches(with_labels(labels, data.train))
    for step in range(1, training.steps + 1):
        rows = next(batches)
        loss = concept_losses(logits(rows), labels[rows]).sum()
        optimizer.zero_grad()
        (loss + extra_loss(step) if extra_loss else loss).backward()
        optimizer.step()
        if step % training.check_every and step < training.steps:
            continue
        if not loss.isfinite():
            raise InputError(
                f"training diverged at step {step}: lower learning_rate={training.learning_rate}"
            )
        losses = (
            concept_losses(training.predict(logits, validation), labels[validation]).view(parts, -1).sum(1)
        )
        # With nothing to validate on, every loss is 0, and the last weights are kept.
        better = (losses <= best_loss) & (waited < training.patience)
        best_loss, waited = losses.where(better, best_loss), (waited + 1) * ~better
        for kept, values in zip(best, network.parameters(), strict=True):
            kept.view(parts, -1)[better] = values.detach().view(parts, -1)[better]
        if (waited >= training.patience).all():
            break
    for kept, values in zip(best, network.parameters(), strict=True):
        values.detach().copy_(kept)
