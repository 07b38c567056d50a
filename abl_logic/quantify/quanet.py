"""QuaNet (Esuli, Moreo and Sebastiani, 2018): a recurrent network that estimates a bag's prevalence."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import issparse
from sklearn.decomposition import TruncatedSVD
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from abl_logic.checks import check_between, check_count, usable_device
from abl_logic.errors import InputError
from abl_logic.knowledge.values import as_array
from abl_logic.quantify.base import Quantifier, in_groups
from abl_logic.quantify.baselines import ACC, CC, EMQ, PACC, PCC
from abl_logic.quantify.checks import count_items
from abl_logic.quantify.network import Network, Summaries, train
from abl_logic.quantify.protocols import UPP, Seed, shares, take

# The LSTM reads a sorted bag as this many slices, each the mean of an equal share of the items.
STEPS = 8
# Training bags come in several sizes, because the best correction depends on the size.
BAG_SIZES = (25, 50, 100, 200, 400)
TRAINING_BAGS, VALIDATION_BAGS = 800, 150  # of each size
MAX_EMBEDDING_SIZE = 64


class QuaNet(Quantifier):
    """A network that corrects the recalibrated EMQ estimate, given the bag and the other classical estimates.

    estimator: a classifier with `predict_proba`. If it has `transform`, the LSTM reads those embeddings too.
    device: where the network runs.
    hidden_size: the width of the head, which joins the LSTM's final states and the classical estimates.
    n_hidden_layers, lstm_hidden_size: the LSTM's layers, and the state of each layer and direction.
    drop_p: dropout in the head.
    batch_size: bags a step; an epoch is 1,024 bags.
    max_epoch, patience: stop after so many epochs in all, or without a better validation loss.
    lr: Adam's learning rate.
    val_split: the share of items that validation bags are drawn from.

    After `fit`, `network_` is the best epoch's network and `validation_losses_` has one entry an epoch.

    The bag is sorted by its posteriors and averaged into 8 slices, so neither its order nor its size matters
    to the cost. Training is by squared error, on 4,000 bags of 25 to 400 items whose prevalences are uniform
    on the simplex. Embeddings of over 64 dimensions are cut to 64 by SVD. Unless `estimator_fitted`, a second
    copy of the estimator embeds, fitted on half of the items; each class then needs four.
    """

    def __init__(
        self,
        estimator: Any,
        device: str | torch.device = "cpu",
        hidden_size: int = 64,
        n_hidden_layers: int = 1,
        lstm_hidden_size: int = 32,
        drop_p: float = 0.5,
        batch_size: int = 64,
        max_epoch: int = 100,
        patience: int = 10,
        lr: float = 1e-3,
        val_split: float = 0.3,
        *,
        estimator_fitted: bool = False,
        cv: int = 5,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(estimator, estimator_fitted=estimator_fitted, cv=cv, random_state=random_state)
        self.device = device
        self.hidden_size = hidden_size
        self.n_hidden_layers = n_hidden_layers
        self.lstm_hidden_size = lstm_hidden_size
        self.drop_p = drop_p
        self.batch_size = batch_size
        self.max_epoch = max_epoch
        self.patience = patience
        self.lr = lr
        self.val_split = val_split

    def _check_options(self) -> None:
        super()._check_options()
        for name in (
            "hidden_size",
            "n_hidden_layers",
            "lstm_hidden_size",
            "batch_size",
            "max_epoch",
            "patience",
        ):
            check_count(name, getattr(self, name))
        check_between("drop_p", self.drop_p, 0, 1, closed=True)
        check_between("lr", self.lr, 0)
        check_between("val_split", self.val_split, 0, 1)
        usable_device(self.device)

    def _fit(self, X: Any, y: np.ndarray, rng: np.random.RandomState) -> None:
        super()._fit(X, y, rng)
        items = self._fit_embedding(X, y, rng)
        validation, training = self._split(items, self.val_split, rng)
        # While the network learns, the classical methods know its items and no others. Otherwise it would
        # learn how those items happen to differ from the rest.
        self._calibrate(self._held_out[training], self._codes[training])
        evidence = self._evidence(np.hstack([self._held_out, self._embeddings(X)]))
        training_bags = self._draw(evidence[training], self._codes[training], TRAINING_BAGS, rng)
        validation_bags = self._draw(evidence[validation], self._codes[validation], VALIDATION_BAGS, rng)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(rng.randint(2**31))
            sizes = int(self.hidden_size), int(self.n_hidden_layers), int(self.lstm_hidden_size)
            self.network_ = Network(training_bags[0], *sizes, self.drop_p).to(self.device)
            self.validation_losses_ = train(
                self.network_,
                training_bags,
                validation_bags,
                batch_size=int(self.batch_size),
                max_epoch=self.max_epoch,
                patience=self.patience,
                lr=self.lr,
            )
        self._calibrate(self._held_out, self._codes)

    def _fit_embedding(self, X: Any, y: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        """Choose the model that embeds, if any, and return the items that the network may learn from."""
        items = np.arange(len(y))
        self._embedder: Any = self.estimator_ if hasattr(self.estimator_, "transform") else None
        separate = self._embedder is not None and self._trains_estimator
        self._rarest_count(least=4 if separate else 2)
        if separate:
            # Embeddings of items that a model was fitted on give their labels away, and each fold's model
            # has a space of its own. So one more model embeds, and the network sees only what it did not.
            seen, items = self._split(items, 0.5, rng)
            self._embedder = self._trained(take(X, seen), y[seen])
        if self._embedder is not None:
            raw = self._raw_embeddings(take(X, items))
            wide = raw.shape[1] > MAX_EMBEDDING_SIZE
            narrow = TruncatedSVD(MAX_EMBEDDING_SIZE, random_state=rng) if wide else "passthrough"
            self._scaler = make_pipeline(narrow, StandardScaler()).fit(raw)
        return items

    def _raw_embeddings(self, X: Any) -> Any:
        raw: Any = self._embedder.transform(X)
        raw = raw.tocsr() if issparse(raw) else as_array(raw, dtype=float).reshape(len(raw), -1)
        if not np.isfinite(raw.sum()):
            raise InputError("the estimator's transform gave embeddings that hold NaN or infinity")
        return raw.toarray() if issparse(raw) and raw.shape[1] <= MAX_EMBEDDING_SIZE else raw

    def _embeddings(self, X: Any) -> np.ndarray:
        if self._embedder is None:
            return np.empty((count_items(X), 0))
        return self._scaler.transform(self._raw_embeddings(X))

    def _split(
        self, items: np.ndarray, share: float, rng: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray]:
        """That share of each class's items, and the rest. Both parts hold every class."""
        chosen = []
        for code in range(len(self.classes_)):
            members = rng.permutation(items[self._codes[items] == code])
            chosen.append(members[: np.clip(round(share * len(members)), 1, len(members) - 1)])
        first = np.concatenate(chosen)
        return first, np.setdiff1d(items, first)

    def _draw(
        self, evidence: np.ndarray, codes: np.ndarray, repeats: int, rng: np.random.RandomState
    ) -> tuple[Summaries, torch.Tensor]:
        """Bags whose prevalences are uniform on the simplex, and those prevalences."""
        summaries, true = [], []
        for size in BAG_SIZES:
            bags = UPP(bag_size=size, repeats=repeats, random_state=rng).indices(codes)
            summaries += [self._summarise(evidence[group]) for group in in_groups(bags, evidence)]
            true.append(shares(codes[bags], len(self.classes_)))
        return Summaries(*map(torch.cat, zip(*summaries, strict=True))), self._tensor(np.concatenate(true))

    def _read(self, X: Any) -> np.ndarray:
        return np.hstack([super()._read(X), self._embeddings(X)])

    def _calibrate(self, posteriors: np.ndarray, codes: np.ndarray) -> None:
        methods = [method("precomputed") for method in (CC, PCC, ACC, PACC)]
        methods.append(EMQ("precomputed", recalibrate=True, tol=1e-4))
        self._methods = [method.fit(posteriors, codes) for method in methods]

    def _evidence(self, outputs: np.ndarray) -> np.ndarray:
        """Each item's rank, then its evidence for each method, then its posterior and embedding."""
        posteriors = outputs[:, : len(self.classes_)]
        # By predicted class, then along the posteriors. Ties fall to the other columns, never to position.
        keys = [*outputs.T, posteriors @ np.arange(len(self.classes_)), posteriors.argmax(axis=1)]
        ranks = np.lexsort(np.round(keys, 9)).argsort()
        return np.column_stack([ranks, *(method._evidence(posteriors) for method in self._methods), outputs])

    def _summarise(self, evidence: np.ndarray) -> Summaries:
        bags, size, _ = evidence.shape
        evidence = evidence[np.arange(bags)[:, None], evidence[:, :, 0].argsort(axis=1), 1:]
        *parts, outputs = np.split(
            evidence, len(self.classes_) * np.arange(1, len(self._methods) + 1), axis=2
        )
        estimates = [method._estimate(part) for method, part in zip(self._methods, parts, strict=True)]
        # [steps, items]: how much of each item lies in each slice.
        overlap = np.diff(np.clip(np.linspace(0, size, STEPS + 1)[:, None] - np.arange(size), 0, 1), axis=0)
        noise = np.full((bags, 1), np.sqrt(BAG_SIZES[0] / max(size, BAG_SIZES[0])))
        return Summaries(
            *map(self._tensor, (overlap @ outputs * STEPS / size, np.stack(estimates, 1), noise))
        )

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)

    def _estimate(self, evidence: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            estimates = self.network_(self._summarise(evidence)).cpu().double().numpy()
        return estimates / estimates.sum(axis=1, keepdims=True)
