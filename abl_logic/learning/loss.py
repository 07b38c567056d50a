"""The recipe's loss: cross-entropy, with two aids that leave the reported probabilities true."""

from collections.abc import Callable

from torch import Tensor, nn

SETTLING = 50  # As a power of the agreement: 99% counts for 0.6, and 95% for next to nothing.
# Smoothing logits that are halved holds a label at 99.9% among ten, where plain smoothing holds it at 91%.
TEMPERATURE, SMOOTHING = 2, 0.1
BALANCE_FADES = 0.4, 0.7  # From and until, as shares of the run.


class AidedCrossEntropy(nn.CrossEntropyLoss):
    """Takes class indices or soft labels. `progress` gives the share of the run that is done.

    Margin: an input on which the network and its target all but agree is held at one wide margin from the
    other labels. That keeps easy inputs teaching, as label smoothing does, and leaves doubtful ones alone.

    Balance: early in the run, every label is kept in use. A result that says little first teaches only the
    extreme values, and a label that has died out by then gets no gradient to come back with.
    """

    def __init__(self, margin: float, balance: float, progress: Callable[[], float]) -> None:
        super().__init__()
        self._margin, self._balance, self._progress = margin, balance, progress

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        classes = logits.shape[1]
        if targets.ndim == 1:
            targets = nn.functional.one_hot(targets, classes).to(logits.dtype)
        log_probs = logits.log_softmax(1)
        loss = -(targets * log_probs).sum() / len(logits)
        if self._margin:
            settled = (targets * log_probs.detach().exp()).sum(1, keepdim=True) ** SETTLING
            settled *= (
                settled.mean()
            )  # Where many inputs are doubtful, wider margins would spread to those too.
            smoothed = (targets * (1 - SMOOTHING) + SMOOTHING / classes) * settled
            loss = (
                loss - self._margin / len(logits) * (smoothed * (logits / TEMPERATURE).log_softmax(1)).sum()
            )
        start, end = BALANCE_FADES
        if self._balance and (left := min(1, (end - self._progress()) / (end - start))) > 0:
            loss = loss - self._balance * left * log_probs.logsumexp(0).mean()
        return loss
