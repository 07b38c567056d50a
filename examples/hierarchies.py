"""Classes that form a tree or a graph: the same network with a `ConstraintLayer`, and without.

python examples/hierarchies.py hierarchies/*.npz
python examples/hierarchies.py hierarchies/eisen_FUN.npz --validate

A file holds `x` [examples, features] with NaN where one is missing, `y` [examples, classes], the classes'
`names`, `child_parent` [links, 2], and each example's `split`: train, val or test.

The settings were chosen with --validate, on yeast genes under FunCat and the Gene Ontology (Clare, 2003; Vens
et al., 2008) and on X-ray images (Dimitrovski et al., 2011). GitHub's EGiunchiglia/C-HMCNN has them, as ARFF.
"""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import StandardScaler, normalize
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from abl_logic import ConstraintLayer, hierarchy_kb

UNSCORED = ["GO0003674", "GO0005575", "GO0008150"]  # Published areas leave out the ontology's top terms.
WIDTH = 512


class Settings(NamedTuple):
    epochs: int = 32
    depth: int = 1
    dropout: float = 0.7
    noise: float = 0.5  # on the features
    decay: float = 1.0
    rate: float = 3e-3
    batch: int = 64
    has_kernel: bool = False  # whether it sees an example's likeness to others, in place of its features


def ensemble_for(examples, classes):
    """The settings of each network. Their predictions are averaged, which pays most if they differ."""
    if examples > 5000:
        return [Settings(epochs=24, depth=2, dropout=0.2, noise=0.2, decay=0.1, batch=128)]
    if classes > 1000:
        return [Settings(epochs=10, dropout=0.5)]
    deeper = Settings(depth=2, dropout=0.5, noise=0.4, decay=2, rate=1e-3)
    return [Settings(), deeper, Settings(epochs=24, noise=0.3, has_kernel=True)] * 2


def split(data, validate):
    """Features and labels to train on, and to score. Only training data sets the features' scale."""
    is_test, is_validation = data["split"] == "test", data["split"] == "val"
    if not is_validation.any():
        is_validation[~is_test] = np.random.default_rng(0).random((~is_test).sum()) < 0.15
    scored = is_validation if validate else is_test
    trained = ~(is_test | scored)
    x = np.arcsinh(np.nan_to_num(StandardScaler().fit(data["x"][trained]).transform(data["x"])))
    x, y = torch.tensor(x / x[trained].std()).float(), torch.tensor(data["y"]).float()
    return (x[trained], y[trained]), (x[scored], y[scored])


def bias_for(frequencies, layer):
    """The logits that the layer turns into those frequencies. A class's own is raised by all below it."""
    bias = torch.full_like(frequencies, -2)
    optimiser = torch.optim.Adam([bias], 0.15)
    for _ in range(60):
        bias.grad = layer(bias) - frequencies
        optimiser.step()
    return bias


def likenesses(x, unseen):
    kernel = Nystroem(gamma=2, n_components=min(800, len(x)), random_state=torch.randint(1 << 30, ()).item())
    kernel.fit(normalize(x))
    x, unseen = (torch.tensor(kernel.transform(normalize(each))).float() for each in (x, unseen))
    return [0.6 * (each - x.mean(0)) / x.std() for each in (x, unseen)]


def predict(x, y, unseen, loss, bias, settings):
    """Train a network, with its weights averaged over the last epochs, and give its logits for `unseen`."""
    if settings.has_kernel:
        x, unseen = likenesses(x, unseen)
    layers = []
    for inputs in x.shape[1], *[WIDTH] * (settings.depth - 1):
        layers += nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Dropout(settings.dropout)
    network = nn.Sequential(*layers, nn.Linear(WIDTH, len(bias)))
    for each in network[-1].parameters():
        nn.init.zeros_(each)
    optimiser = torch.optim.AdamW(
        network.parameters(), settings.rate, weight_decay=settings.decay, fused=True
    )
    steps = settings.epochs * len(x) / settings.batch
    averaged = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(max(0, 1 - 6 / steps)))
    for _ in range(settings.epochs):
        for rows in torch.randperm(len(x)).split(settings.batch):
            optimiser.zero_grad()
            loss(network(x[rows] + settings.noise * torch.randn_like(x[rows])) + bias, y[rows]).backward()
            optimiser.step()
            averaged.update_parameters(network)
    return averaged.eval()(unseen).detach() + bias


def independent_loss(logits, labels):
    return binary_cross_entropy_with_logits(logits, labels, reduction="sum") / len(logits)


def compare(path, validate=False, seed=0):
    """The scores with the layer and without: the area under the precision-recall curve, and two shares."""
    data = dict(np.load(path))
    (x, y), (unseen, truth) = split(data, validate)
    children, parents = data["child_parent"].T
    layer = ConstraintLayer(hierarchy_kb(y.shape[1], data["child_parent"]), approximate=True)
    ensemble, counted, scores = ensemble_for(*y.shape), ~np.isin(data["names"], UNSCORED), {}
    for name, loss, bias, probs_of, decode in [
        ("layer", layer.loss, bias_for(y.mean(0), layer), layer, layer.decode),
        ("no layer", independent_loss, y.mean(0).logit(0.1 / len(y)), torch.sigmoid, lambda each: each > 0),
    ]:
        torch.manual_seed(seed)
        logits = torch.stack([predict(x, y, unseen, loss, bias, settings) for settings in ensemble])
        probs, labels = probs_of(logits).mean(0), decode(logits.mean(0))
        scores[name] = {
            "area": average_precision_score(truth[:, counted].ravel(), probs[:, counted].ravel()),
            "exact matches": (labels == truth).all(1).double().mean().item(),
            "coherent": (labels[:, children] <= labels[:, parents]).all(1).double().mean().item(),
        }
    return scores


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--validate", action="store_true", help="score validation data, and leave test data")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    for path in options.files:
        for name, score in compare(path, options.validate, options.seed).items():
            print(
                f"{path.stem:14} {name:9} area {score['area']:.4f}, "
                f"exact matches {score['exact matches']:6.1%}, coherent {score['coherent']:6.1%}",
                flush=True,
            )


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(str(error))
