"""A PyTorch network with its loss and optimiser, behind scikit-learn's verbs."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from abl_logic.checks import check_count
from abl_logic.data import ranks
from abl_logic.data.inputs import Picked
from abl_logic.data.rows import take, to_log_probs, to_probs
from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.values import as_array
from abl_logic.learning.calls import Outputs, called, collated, each, logits_of, moved
from abl_logic.learning.channels_last import channels_last, convolution_stacks
from abl_logic.learning.estimators import LEAST_PROBABILITY
from abl_logic.learning.head import features_of
from abl_logic.learning.lessons import Lessons
from abl_logic.learning.modes import Modes
from abl_logic.learning.parallel import shared_forward, sum_gradients
from abl_logic.learning.storage import read_state, required_path, write_state
from abl_logic.learning.torch_dataset import Transform

Loss = Callable[[Tensor, Tensor], Tensor]
Loader = Iterable[Any] | None


class BasicNN:
    """A classifier whose `model` maps a batch of inputs to logits [inputs, classes], or to a dict of them.

    `batch_size` counts inputs. `scheduler` steps once for each `fit`, which ends early once an epoch's loss
    is under `stop_loss`. The two transforms take one input, `collate_fn` a list of inputs, and `augment` a
    training batch on the device. Inputs are loaded in this process, whatever `num_workers` is.

    An input is anything that `default_collate`, or `collate_fn`, makes a batch of; a list of numbers is one
    vector. A dict reaches the network as keyword arguments and a tuple as positional ones, unless `forward`
    takes only one. The network may return an object with `.logits`. For a dict of logits, `loss_fn` may be a
    dict too; otherwise `"attributes"` get binary cross-entropy.

    The network stays on its device unless `device` names one, and a part of it in `.eval()` stays so. An
    optimiser may need a closure, as LBFGS does. Under a bridge, a `ReduceLROnPlateau` steps once a loop: by
    the mean loss or, with `mode="max"`, by `monitor`.
    """

    multi_label = False
    whole_example = False  # set by an `ABLModel`: the logits have an axis for the example's inputs
    in_loop = False  # set by a bridge, which then steps a `ReduceLROnPlateau` itself, once a loop

    def __init__(
        self,
        model: nn.Module,
        loss_fn: Loss | Mapping[str, Loss],
        optimizer: torch.optim.Optimizer,
        scheduler: Any = None,
        device: torch.device | str | None = None,
        batch_size: int = 32,
        num_epochs: int = 1,
        stop_loss: float | None = None,
        num_workers: int = 0,
        save_interval: int | None = None,
        save_dir: str | Path | None = None,
        train_transform: Transform | None = None,
        test_transform: Transform | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        *,
        augment: Callable[[Any], Any] | None = None,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise InputError(f"model must be a torch.nn.Module, not {type(model).__name__}")
        if isinstance(loss_fn, type):
            raise InputError(f"loss_fn is a class: pass {loss_fn.__name__}(), with the brackets")
        if save_interval is not None and save_dir is None:
            raise InputError("save_interval needs a save_dir")
        weight = next(model.parameters(), torch.empty(0))
        self.device, self._dtype = torch.device(device or weight.device), weight.dtype
        self.model = model if device is None else model.to(self.device)
        for loss in loss_fn.values() if isinstance(loss_fn, Mapping) else [loss_fn]:
            if isinstance(loss, nn.Module):
                loss.to(self.device)
        self.loss_fn, self.optimizer, self.scheduler = loss_fn, optimizer, scheduler
        self.batch_size, self.num_epochs = (
            check_count("batch_size", batch_size),
            check_count("num_epochs", num_epochs),
        )
        self.stop_loss, self.num_workers = stop_loss, num_workers
        self.save_interval, self.save_dir = save_interval, save_dir
        self.train_transform, self.test_transform = train_transform, test_transform or train_transform
        self.collate_fn, self.augment = collate_fn, augment
        self.loss: float | None = None  # the mean over the last epoch of the last fit
        self._modes = Modes(model)
        self._stacks = convolution_stacks(model) if self.device.type == "cpu" else []
        self._stepped: tuple[Any, bool] = None, False  # an optimiser, and whether it needs a closure
        self._to_be_fitted: Picked | None = None
        self._kept: tuple[Picked, Outputs] | None = None
        self._log_probs: Any = None  # behind the last `predict_proba`

    def fit(self, data_loader: Loader = None, X: Any = None, y: Any = None) -> "BasicNN":
        """Train on a loader of (inputs, targets), or on `X` and `y`: class indices or soft labels.

        For a dict of logits, `y` is a dict too. There, and with `whole_example`, -1 stands for no target.
        """
        lessons = Lessons(X, y, self.batch_size, self._taught) if data_loader is None else data_loader
        for epoch in range(1, self.num_epochs + 1):
            self.loss = self.train_epoch(lessons)
            if self.save_interval and epoch % self.save_interval == 0:
                self.save(epoch_id=epoch)
            if self.stop_loss is not None and self.loss < self.stop_loss:
                break
        if self.scheduler is not None and not isinstance(self.scheduler, ReduceLROnPlateau):
            self.scheduler.step()
        elif not self.in_loop:
            self.judge_plateau(self.loss, None)
        return self

    def train_epoch(self, data_loader: Iterable[Any]) -> float:
        """One pass over batches of (inputs, targets). Returns the mean loss."""
        self._modes.train()
        if type(data_loader) is Lessons:
            passes = self._passes(data_loader)
        else:
            passes = ((partial(self._forward, self._prepared(x)), y, None) for x, y in data_loader)
        total: Any = 0
        count = 0
        for forward, targets, kept in passes:
            loss = self._descend(forward, targets, kept)
            size = (next(iter(targets.values())) if type(targets) is dict else targets).shape[0]
            # On a GPU the loss is read at the end, since each reading would stall it.
            total, count = total + size * (loss.item() if loss.is_cpu else loss.detach()), count + size
        if not count:
            raise InputError("there is nothing to fit: the data loader is empty")
        return float(total / count)

    def judge_plateau(self, loss: float | None, score: float | None) -> None:
        """Step a `ReduceLROnPlateau`: by the loss, or by the score if its mode is "max"."""
        if isinstance(self.scheduler, ReduceLROnPlateau):
            if self.scheduler.mode == "max" and not self.in_loop:
                raise InputError('ReduceLROnPlateau(mode="max") needs the scores of a bridge\'s `val_data`')
            if (watched := score if self.scheduler.mode == "max" else loss) is not None:
                self.scheduler.step(watched)

    def predict(self, data_loader: Loader = None, X: Any = None) -> Any:
        """The likeliest class of each input."""
        return each(lambda _, log_probs: log_probs.argmax(-1), self.predict_log_proba(data_loader, X))

    def predict_proba(self, data_loader: Loader = None, X: Any = None) -> Any:
        """Probabilities [inputs, classes]."""
        self._log_probs = self.predict_log_proba(data_loader, X)
        return each(lambda name, log_probs: to_probs(log_probs, self._is_yes_no(name)), self._log_probs)

    def predict_log_proba(self, data_loader: Loader = None, X: Any = None) -> Any:
        """Yes/no outputs get a last axis of two: false and true."""
        if X is None or X is not self._to_be_fitted:
            outputs = self._evaluate(self._forward, data_loader, X)
        else:
            self._modes.train()
            outputs = self._training_pass(inputs := Picked.of(X))
            self._to_be_fitted, self._kept = None, (inputs, outputs)
        return each(self._to_host, outputs)

    def extract_features(self, data_loader: Loader = None, X: Any = None) -> np.ndarray:
        """Embeddings: the network's own `extract_features(x)`, or else the input of its last linear layer."""
        features = self._evaluate(partial(features_of, self.model), data_loader, X)
        return features.flatten(1).float().cpu().numpy()

    def score(self, data_loader: Loader = None, X: Any = None, y: Any = None) -> float:
        """The share of labels predicted right."""
        if data_loader is None:
            return float(np.mean(self.predict(X=X) == as_array(collated(y))))
        return float(np.concatenate([self.predict([[x]]) == as_array(y) for x, y in data_loader]).mean())

    def read(self, inputs: Picked, keep: bool) -> Any:
        """What `predict_proba` gives, as exact logarithms. With `keep`, `fit` may reuse the pass."""
        self._to_be_fitted = inputs if keep and len(inputs.index_in_pool) <= self.batch_size else None
        if getattr(self.predict_proba, "__func__", None) is BasicNN.predict_proba:
            return self.predict_log_proba(None, inputs)  # The way round would only lead back to these.
        self._log_probs = None
        probs = self.predict_proba(X=inputs)
        before, self._log_probs = self._log_probs, None

        def exact(name: str, probs: Any) -> np.ndarray:
            mine = before.get(name) if isinstance(before, dict) else before
            return to_log_probs(as_array(probs), self._is_yes_no(name), mine, LEAST_PROBABILITY)

        return each(exact, probs)

    def drop_pass(self) -> None:
        self._to_be_fitted = self._kept = None

    def state_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in ("model", "optimizer", "scheduler", "augment")}
        return {name: part.state_dict() for name, part in parts.items() if hasattr(part, "state_dict")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        try:
            for name in state.keys() & self.state_dict().keys():
                getattr(self, name).load_state_dict(state[name])
        except (RuntimeError, ValueError) as error:
            raise InputError(f"the saved state does not fit this network: {error}") from error

    def save(self, epoch_id: int | str | Path = 0, save_path: str | Path | None = None) -> None:
        """`save(path)`; or, given an epoch's number, into `save_dir`."""
        if save_path is None and isinstance(epoch_id, int) and self.save_dir is not None:
            save_path = Path(self.save_dir, f"model_checkpoint_epoch_{epoch_id}.pth")
        write_state(required_path(save_path or epoch_id), "network", self.state_dict())

    def load(self, load_path: str | Path) -> None:
        """Take over the state that `save` wrote."""
        self.load_state_dict(read_state(required_path(load_path), "network"))

    def _is_yes_no(self, name: str) -> bool:
        return self.multi_label or name == ATTRIBUTES

    def _passes(self, lessons: Lessons) -> Iterable[tuple[Callable[[], Outputs], Any, Outputs]]:
        """For each batch: how to run the network on it, its targets, and its outputs if a pass was kept."""
        inputs, kept, self._kept = lessons.inputs, self._kept, None
        if kept is not None and (places := inputs.places_in(kept[0])) is not None:
            outputs = kept[1] if type(places) is slice else take(kept[1], places)
            return [(partial(self._training_pass, inputs), lessons.targets, outputs)]
        return ((partial(self._training_pass, part), targets, None) for part, targets in lessons.batches())

    def _taught(self, inputs: Picked, targets: Any) -> tuple[Any, Any]:
        """One batch as a subclass's own `train_epoch` gets it."""
        batch = self._prepared(self._collated(inputs, self.train_transform))
        return batch, moved(targets, self.device, self._dtype)

    def _descend(self, forward: Callable[[], Outputs], targets: Any, kept: Outputs) -> Tensor:
        """One update. Returns the loss before it."""
        optimizer = self.optimizer
        losses: list[Tensor] = []

        def closure() -> Tensor:
            loss = self._loss(forward() if kept is None or losses else kept, targets)
            optimizer.zero_grad()
            loss.backward()
            if ranks.sharing():
                sum_gradients(self.model)
            losses.append(loss)
            return loss

        if self._stepped[0] is not optimizer:
            wanted = inspect.signature(type(optimizer).step).parameters.get("closure")
            self._stepped = optimizer, wanted is not None and wanted.default is wanted.empty
        if self._stepped[1]:
            optimizer.step(closure)  # type: ignore[arg-type]
        else:
            closure()
            optimizer.step()
        return losses[0]

    def _loss(self, outputs: Outputs, targets: Any, name: str = "") -> Tensor:
        if isinstance(outputs, dict):
            if not isinstance(targets, dict) or not targets.keys() <= outputs.keys():
                raise InputError(
                    f"the network gives logits for {list(outputs)}, so y must be a dict of those"
                )
            return sum(self._loss(outputs[name], part, name) for name, part in targets.items())  # type: ignore[return-value]
        loss_fn: Any = self.loss_fn
        if name and isinstance(loss_fn, Mapping):
            loss_fn = loss_fn[name]
        elif name == ATTRIBUTES and not self.multi_label:
            loss_fn = nn.functional.binary_cross_entropy_with_logits
        is_soft = targets.ndim == outputs.ndim
        if is_soft and isinstance(loss_fn, nn.NLLLoss):
            raise InputError("NLLLoss takes no soft labels: use CrossEntropyLoss, or the method abl")
        targets = targets.to(self.device, outputs.dtype if is_soft else torch.int64)
        if name or self.whole_example:
            is_given = targets[..., 0] >= 0 if is_soft and (outputs.ndim > 2 or name) else targets >= 0
            if not is_given.any():
                return 0 * outputs.sum()
            outputs, targets = outputs[is_given], targets[is_given]
        return loss_fn(outputs, targets)

    def _to_host(self, name: str, logits: Tensor) -> np.ndarray:
        if logits.ndim != 2 and not (self.whole_example and logits.ndim == 3):
            wanted = "examples, inputs, classes" if self.whole_example else "inputs, classes"
            raise InputError(f"the network must give logits [{wanted}], not {list(logits.shape)}")
        logits = logits.detach() if logits.dtype.itemsize >= 4 else logits.detach().float()
        if self.multi_label or name == ATTRIBUTES:
            log_probs = nn.functional.logsigmoid(torch.stack([-logits, logits], -1)).numpy(force=True)
        else:
            log_probs = logits.log_softmax(-1).numpy(force=True)
        if log_probs.size and not np.maximum.reduce(log_probs, None) <= 0:
            raise InputError(
                "the network's output is NaN: look for NaN in the inputs, or lower the learning rate"
            )
        return log_probs

    def _forward(self, batch: Any) -> Outputs:
        if not self._stacks:
            return logits_of(called(self.model, batch))
        with channels_last(self._stacks):
            return logits_of(called(self.model, batch))

    def _training_pass(self, inputs: Picked) -> Outputs:
        return shared_forward(self._own_pass, inputs) if ranks.sharing() else self._own_pass(inputs)

    def _own_pass(self, inputs: Picked) -> Outputs:
        return self._forward(self._prepared(self._collated(inputs, self.train_transform)))

    def _evaluate(self, call: Callable[[Any], Outputs], loader: Loader, X: Any) -> Outputs:
        if loader is None and (X is None or not len(X)):
            raise InputError("there is nothing to predict: give a data loader or inputs X")
        self._modes.evaluate()
        size = max(
            self.batch_size, min(8 * self.batch_size, 256)
        )  # No activations are kept for a backward pass.

        def over(batches: Iterable[Any]) -> Outputs:
            parts = [call(moved(batch, self.device, self._dtype)) for batch in batches]
            return each(lambda name, _: torch.cat([part[name] if name else part for part in parts]), parts[0])

        def forward(inputs: Picked) -> Outputs:
            starts = range(0, len(inputs), size)
            return over(self._collated(inputs[start : start + size], self.test_transform) for start in starts)

        with torch.no_grad():
            if loader is not None:
                return over(batch[0] if isinstance(batch, list) else batch for batch in loader)
            return shared_forward(forward, Picked.of(X)) if ranks.sharing() else forward(Picked.of(X))

    def _collated(self, inputs: Picked, transform: Transform | None) -> Any:
        if type(inputs.pool) is dict and transform is None and self.collate_fn is None:
            # Each entry is picked whole, with no dict for each input.
            return {
                key: collated(Picked(part, inputs.index_in_pool).load()) for key, part in inputs.pool.items()
            }
        loaded = inputs.load() if transform is None else list(map(transform, inputs))
        return collated(loaded) if self.collate_fn is None else self.collate_fn(list(loaded))

    def _prepared(self, batch: Any) -> Any:
        batch = moved(batch, self.device, self._dtype)
        return batch if self.augment is None else self.augment(batch)


class MultiLabelBasicNN(BasicNN):
    """A network with one logit for each yes/no attribute, trained with a loss such as BCEWithLogitsLoss."""

    multi_label = True
