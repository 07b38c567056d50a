"""Shortest paths on a 4x4 grid with edges removed: the semantic loss in a training loop of your own.

python examples/grid_paths.py
python examples/grid_paths.py --data shortestPath.data

The real data is the 1,610 problems of Xu et al. (2018): complex_constraints/test.data in
UCLA-StarAI/Semantic-Loss on GitHub. Training uses 60% of them, and the weight of the loss was chosen on
another 20%.
"""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from abl_logic import SemanticLoss, load_kb

NODES, EDGES = 16, 24


class Problem(NamedTuple):
    removed: list[int]
    ends: list[int]
    shortest: list[list[int]]  # Each path is a list of edges. The first is the one to train on.

    def facts(self):
        return [f"removed({edge})" for edge in self.removed] + [f"end({node})" for node in self.ends]

    def features(self):
        return np.r_[marks(self.removed, EDGES), marks(self.ends, NODES)]


def marks(members, size):
    return np.isin(np.arange(size), members).astype(np.float32)


def generate(kb, count, seed):
    """Where every edge is unlikely, the likeliest paths are the shortest: abduction finds them."""
    random, problems = np.random.default_rng(seed), []
    unlikely = np.tile([0.9, 0.1], (1, EDGES, 1))
    while len(problems) < count:
        problem = Problem(random.permutation(EDGES)[:8].tolist(), random.permutation(NODES)[:2].tolist(), [])
        paths = kb.abduce(unlikely, facts=[problem.facts()], k=20)[0].labels  # At most 20 tie for shortest.
        if paths:
            shortest = [np.flatnonzero(path).tolist() for path in paths if sum(path) == sum(paths[0])]
            problems.append(problem._replace(shortest=shortest))
    return problems


def read(kb, path):
    """A line holds the removed edges, the two ends and each shortest path: 21-12-6,13-1,17-16-15."""
    problems = []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), start=1):
        if not line.strip():
            continue
        try:
            removed, ends, first, *others = (
                [int(n) for n in part.split("-") if n] for part in line.strip().rstrip(",").split(",")
            )
            problem = Problem(removed, ends, [first, *others])
            for edges in problem.shortest:
                labels = marks(edges, EDGES).astype(int)
                if labels.sum() != len(edges) or not kb.consistent(labels, facts=problem.facts()):
                    raise ValueError(f"the edges {edges} are no path between its ends")
        except ValueError as error:
            raise ValueError(f"line {number} is no problem like 21-12-6,13-1,17-16-15: {error}") from error
        problems.append(problem)
    if len(problems) < 5:
        raise ValueError("a split needs 5 problems or more")
    return problems


def train(kb, solved, unsolved, weight, steps, seed):
    """Minimise the cross-entropy of each edge, plus `weight` times -log P(the edges form a valid path).

    The second term needs no answer, so it also learns from problems that nobody has solved.
    """
    torch.manual_seed(seed)
    network = nn.Sequential(
        *(nn.Linear(EDGES + NODES, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU()),
        *(nn.Linear(256, 2 * EDGES), nn.Unflatten(1, (EDGES, 2)), nn.LogSoftmax(-1)),
    )
    optimizer, semantic_loss = torch.optim.AdamW(network.parameters(), 3e-3, fused=True), SemanticLoss(kb)
    features = torch.tensor(np.array([problem.features() for problem in solved + unsolved]))
    facts = [problem.facts() for problem in solved + unsolved]
    targets = torch.tensor(np.array([marks(problem.shortest[0], EDGES) for problem in solved])).long()
    for _ in range(steps):
        batch = torch.randint(len(solved), [64])
        loss = nn.functional.nll_loss(network(features[batch]).mT, targets[batch])
        if weight:
            batch = torch.randint(len(features), [64]).tolist()
            loss += weight * semantic_loss(
                network(features[batch]), facts=[facts[i] for i in batch], log=True
            )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return network


def predict(kb, network, problems):
    """The likeliest label of each edge; and, corrected, the likeliest labelling that is a valid path."""
    with torch.no_grad():
        log_probs = network(torch.tensor(np.array([problem.features() for problem in problems])))
    answers = kb.abduce(log_probs, facts=[problem.facts() for problem in problems], log=True)
    return {"raw": log_probs.argmax(-1).tolist(), "corrected": [answer.labels[0] for answer in answers]}


def score(kb, labellings, problems):
    """The shares of labellings that are exactly a shortest path, and that are any valid path."""
    pairs = list(zip(labellings, problems, strict=True))
    exact = [set(np.flatnonzero(labels)) in map(set, problem.shortest) for labels, problem in pairs]
    return np.mean(exact), np.mean(
        [kb.consistent(labels, facts=problem.facts()) for labels, problem in pairs]
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="the problems of Xu et al. (2018)")
    parser.add_argument("--weight", type=float, default=0.5, help="of the semantic loss")
    parser.add_argument("--steps", type=int, default=2500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    kb = load_kb("grid_paths")
    try:
        problems = read(kb, options.data) if options.data else generate(kb, 1600, 0)
    except (OSError, ValueError) as error:
        sys.exit(f"{options.data}: {error}")
    print(f"Data: {options.data or 'generated'} ({len(problems):,} problems; 60% to train on, 20% to test)")

    np.random.default_rng(0).shuffle(problems)
    training, test = problems[: len(problems) * 3 // 5], problems[len(problems) * 4 // 5 :]
    unsolved = [problem._replace(shortest=[]) for problem in generate(kb, 10_000, 1)]
    for name, more, weight in [
        ("Cross-entropy alone", [], 0),
        ("With the semantic loss", [], options.weight),
        (f"With the semantic loss, also on {len(unsolved):,} generated problems", unsolved, options.weight),
    ]:
        print(f"{name}:")
        network = train(kb, training, more, weight, options.steps, options.seed)
        for kind, labellings in predict(kb, network, test).items():
            exact, valid = score(kb, labellings, test)
            print(f"  {kind:10} exact shortest paths {exact:6.1%}, valid paths {valid:6.1%}")


if __name__ == "__main__":
    main()
