"""A PyTorch network with its loss and optimiser, behind scikit-learn's verbs."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from abl_logic.data import ranks
from abl_logic.data.inputs import Picked
from abl_logic.errors import InputError
from abl_logic.learning.channels_last import channels_last, convolution_stacks
from abl_logic.learning.head import features_of
from abl_logic.learning.parallel import shared_forward, sum_gradients
from abl_logic.learning.storage import read_state, write_state

Transform = Callable[[Any], Any]


class BasicNN:
    """A classifier whose `model` maps a batch of inputs to logits [inputs, classes].

    `batch_size` counts inputs. `scheduler` steps once for each `fit`, which ends early once an epoch's loss
    is under `stop_loss`. The two transforms take one input, `collate_fn` a list of inputs, and `augment` a
    training batch on the device.
    """

    def __init__(
        self,
        model: nn.Module,
        loss_fn: Callable[[Tensor, Tensor], Tensor],
        optimizer: torch.optim.Optimizer,
        scheduler: Any = None,
        device: torch.device | str = "cpu",
        batch_size: int = 32,
        num_epochs: int = 1,
        *,
        stop_loss: float | None = None,
        train_transform: Transform | None = None,
        test_transform: Transform | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        augment: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise InputError(f"model must be a torch.nn.Module, not {type(model).__name__}")
        if isinstance(loss_fn, type):
            raise InputError(f"loss_fn is a class: pass {loss_fn.__name__}(), with the brackets")
        if batch_size < 1 or num_epochs < 1:
            raise InputError(f"batch_size and num_epochs must be positive, not {batch_size} and {num_epochs}")
        self.device = torch.device(device)
        self.model = model.to(self.device)
        self.loss_fn = loss_fn.to(self.device) if isinstance(loss_fn, nn.Module) else loss_fn
        self.optimizer, self.scheduler = optimizer, scheduler
        self.batch_size, self.num_epochs, self.stop_loss = batch_size, num_epochs, stop_loss
        self.train_transform, self.test_transform = train_transform, test_transform or train_transform
        self.collate_fn, self.augment = collate_fn, augment
        self.loss: float | None = None  # the mean over the last epoch of the last fit
        self._dtype = next((p.dtype for p in model.parameters()), torch.get_default_dtype())
        self._stacks = convolution_stacks(model) if self.device.type == "cpu" else []
        self._kept: tuple[Picked, Tensor] | None = None

    def fit(self, data_loader: Iterable[Any] | None = None, X: Any = None, y: Any = None) -> "BasicNN":
        """Train on a loader of (inputs, targets), or on `X` and `y`: class indices or soft labels."""
        for _ in range(self.num_epochs):
            with channels_last(self._stacks):
                self.loss = self._descend(self._training_passes(data_loader, X, y))
            if self.stop_loss is not None and self.loss < self.stop_loss:
                break
        if isinstance(self.scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau) and self.loss is not None:
            self.scheduler.step(self.loss)
        elif self.scheduler is not None:
            self.scheduler.step()
        return self

    def predict(self, data_loader: Iterable[Any] | None = None, X: Any = None) -> np.ndarray:
        return self.predict_log_proba(data_loader, X).argmax(-1)

    def predict_proba(self, data_loader: Iterable[Any] | None = None, X: Any = None) -> np.ndarray:
        return np.exp(self.predict_log_proba(data_loader, X))

    def predict_log_proba(self, data_loader: Iterable[Any] | None = None, X: Any = None) -> np.ndarray:
        return self._to_host(self._evaluate(self.model, data_loader, X))

    def extract_features(self, data_loader: Iterable[Any] | None = None, X: Any = None) -> np.ndarray:
        """Embeddings: the network's own `extract_features(x)`, or else the input of its last linear layer."""
        features = self._evaluate(lambda batch: features_of(self.model, batch), data_loader, X)
        return features.flatten(1).float().cpu().numpy()

    def score(self, data_loader: Iterable[Any] | None = None, X: Any = None, y: Any = None) -> float:
        """The share of labels predicted right."""
        if data_loader is None:
            return float(np.mean(self.predict(X=X) == np.asarray(y)))
        return float(np.concatenate([self.predict([x]) == y.cpu().numpy() for x, y in data_loader]).mean())

    def begin_step(self, inputs: Picked) -> np.ndarray:
        """`predict_log_proba` for inputs that `fit` gets next: if they are one batch, it reuses this pass."""
        if len(inputs) > self.batch_size:
            return self.predict_log_proba(X=inputs)
        with channels_last(self._stacks):
            self._kept = inputs, self._training_pass(inputs)
        return self._to_host(self._kept[1].detach())

    def end_step(self) -> None:
        self._kept = None

    def state_dict(self) -> dict[str, Any]:
        parts = {"model": self.model, "optimizer": self.optimizer, "scheduler": self.scheduler}
        return {name: part.state_dict() for name, part in parts.items() if hasattr(part, "state_dict")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        try:
            for name in state.keys() & self.state_dict().keys():
                getattr(self, name).load_state_dict(state[name])
        except (RuntimeError, ValueError) as error:
            raise InputError(f"the saved state does not fit this network: {error}") from error

    def save(self, save_path: str | Path) -> None:
        write_state(save_path, "network", self.state_dict())

    def load(self, load_path: str | Path) -> None:
        self.load_state_dict(read_state(load_path, "network"))

    def _descend(self, passes: Iterable[tuple[Tensor, Tensor]]) -> float:
        losses, sizes = [], []
        for outputs, targets in passes:
            loss = self.loss_fn(outputs, self._as_targets(targets, outputs))
            self.optimizer.zero_grad()
            loss.backward()
            if ranks.sharing():
                sum_gradients(self.model)
            self.optimizer.step()
            losses.append(loss.detach())  # read at the end, since each reading would stall a GPU
            sizes.append(len(outputs))
        if not losses:
            raise InputError("there is nothing to fit: the data loader is empty")
        return sum(loss.item() * size for loss, size in zip(losses, sizes, strict=True)) / sum(sizes)

    def _log_probs(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(-1)

    def _as_targets(self, targets: Tensor, outputs: Tensor) -> Tensor:
        if targets.ndim > 1 and isinstance(self.loss_fn, nn.NLLLoss):
            raise InputError("NLLLoss takes no soft labels: use CrossEntropyLoss, or the method abl")
        return targets.to(self.device, outputs.dtype if targets.ndim > 1 else torch.int64)

    def _to_host(self, logits: Tensor) -> np.ndarray:
        if logits.ndim != 2:
            raise InputError(f"the network must give logits [inputs, classes], not {list(logits.shape)}")
        log_probs = self._log_probs(logits if logits.dtype == torch.float64 else logits.float()).cpu().numpy()
        if np.isnan(log_probs).any():
            raise InputError(
                "the network's output is NaN: look for NaN in the inputs, or lower the learning rate"
            )
        return log_probs

    def _training_passes(
        self, loader: Iterable[Any] | None, X: Any, y: Any
    ) -> Iterator[tuple[Tensor, Tensor]]:
        kept, self._kept = self._kept, None
        if loader is not None:
            self.model.train()
            yield from ((self.model(self._augmented(self._on_device(x))), targets) for x, targets in loader)
            return
        if X is None or y is None or len(X) != len(y) or not len(X):
            raise InputError("fit needs a data loader, or inputs X with as many targets y")
        inputs, targets = Picked.of(X), _stack(y)
        if kept is not None and kept[0].same_as(inputs):
            yield kept[1], targets
            return
        del kept
        size = len(inputs)
        if size > self.batch_size:
            order = ranks.agreed(torch.randperm(size).numpy())
            inputs, targets = inputs.take(order), targets[order]
        # A last batch of one input joins the batch before it, since batch norm cannot train on one.
        starts = range(0, max(size - (self.batch_size > 1), 1), self.batch_size)
        for start, stop in pairwise([*starts, size]):
            yield self._training_pass(inputs[start:stop]), targets[start:stop]

    def _training_pass(self, inputs: Picked) -> Tensor:
        if not self.model.training:
            self.model.train()

        def forward(share: Picked) -> Tensor:
            return self.model(self._augmented(self._batch(share, self.train_transform)))

        return shared_forward(forward, inputs) if ranks.sharing() else forward(inputs)

    def _evaluate(self, call: Callable[[Tensor], Tensor], loader: Iterable[Any] | None, X: Any) -> Tensor:
        if loader is None and (X is None or not len(X)):
            raise InputError("there is nothing to predict: give a data loader or inputs X")
        self.model.eval()
        size = max(
            self.batch_size, min(8 * self.batch_size, 256)
        )  # no activations are kept for a backward pass

        def forward(inputs: Picked) -> Tensor:
            batches = (inputs[start : start + size] for start in range(0, len(inputs), size))
            return torch.cat([call(self._batch(b, self.test_transform)) for b in batches])

        with torch.no_grad(), channels_last(self._stacks):
            if loader is not None:
                return torch.cat([call(self._on_device(b[0] if isinstance(b, list) else b)) for b in loader])
            return shared_forward(forward, Picked.of(X)) if ranks.sharing() else forward(Picked.of(X))

    def _batch(self, inputs: Picked, transform: Transform | None) -> Tensor:
        loaded = inputs.load() if transform is None else list(map(transform, inputs))
        return self._on_device(_stack(loaded) if self.collate_fn is None else self.collate_fn(list(loaded)))

    def _on_device(self, batch: Tensor) -> Tensor:
        return batch.to(self.device, self._dtype) if batch.dtype == torch.float64 else batch.to(self.device)

    def _augmented(self, batch: Tensor) -> Tensor:
        return batch if self.augment is None else self.augment(batch)


class MultiLabelBasicNN(BasicNN):
    """A network with one logit for each yes/no attribute, trained with a loss such as BCEWithLogitsLoss."""

    def predict_proba(self, data_loader: Iterable[Any] | None = None, X: Any = None) -> np.ndarray:
        return super().predict_proba(data_loader, X)[..., 1]

    def _log_probs(self, logits: Tensor) -> Tensor:
        return nn.functional.logsigmoid(torch.stack([-logits, logits], -1))

    def _as_targets(self, targets: Tensor, outputs: Tensor) -> Tensor:
        return targets.to(self.device, outputs.dtype)


class MultiLabelClassificationDataset(Dataset[tuple[Any, Tensor]]):
    """Inputs with vectors of 0 and 1, held as floats for BCEWithLogitsLoss."""

    def __init__(self, X: Any, Y: Any, transform: Transform | None = None) -> None:
        if len(X) != len(Y):
            raise InputError(f"there are {len(X)} inputs but {len(Y)} label vectors")
        self.X, self.Y, self.transform = X, _stack(Y).float(), transform

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, index: int) -> tuple[Any, Tensor]:
        return self.X[index] if self.transform is None else self.transform(self.X[index]), self.Y[index]


def _stack(items: Any) -> Tensor:
    if isinstance(items, Tensor):
        return items
    try:
        return torch.stack(items) if isinstance(items[0], Tensor) else torch.as_tensor(np.asarray(items))
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"the inputs do not stack into one tensor; a collate_fn can pad them: {error}"
        ) from error
