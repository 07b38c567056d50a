"""Lists as PyTorch's `Dataset`s, for a loader to pass to `BasicNN`."""

from collections.abc import Callable
from typing import Any

from torch.utils.data import Dataset

from abl_logic.errors import InputError
from abl_logic.learning.calls import collated

Transform = Callable[[Any], Any]


class PredictionDataset(Dataset[Any]):
    """Inputs alone."""

    def __init__(self, X: Any, transform: Transform | None = None) -> None:
        self.X, self.transform = X, transform

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, index: int) -> Any:
        return self.X[index] if self.transform is None else self.transform(self.X[index])


class RegressionDataset(PredictionDataset):
    """Inputs with their targets, which stay as they are."""

    def __init__(self, X: Any, Y: Any, transform: Transform | None = None) -> None:
        if len(X) != len(Y):
            raise InputError(f"there are {len(X)} inputs but {len(Y)} targets")
        super().__init__(X, transform)
        self.Y = self._held(Y) if len(Y) else Y

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return super().__getitem__(index), self.Y[index]

    def _held(self, targets: Any) -> Any:
        return targets


class ClassificationDataset(RegressionDataset):
    """Inputs with the indices of their classes."""

    def _held(self, targets: Any) -> Any:
        return collated(targets).long()


class MultiLabelClassificationDataset(RegressionDataset):
    """Inputs with vectors of 0 and 1, held as floats for BCEWithLogitsLoss."""

    def _held(self, targets: Any) -> Any:
        return collated(targets).float()
