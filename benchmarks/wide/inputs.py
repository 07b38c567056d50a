"""Seeded inputs that nothing was tuned to. The peers' environments import this too."""

import numpy as np


def spread(labels):
    """The result of the three-digit task."""
    return max(labels) * sum(labels)


def three_digits(examples: int):
    """Labels, their results, and the probabilities of a network that reads two digits in three right."""
    random = np.random.default_rng(0)
    labels = random.integers(10, size=(examples, 3))
    weights = np.exp(random.normal(size=(examples, 3, 10)) + 2 * np.eye(10)[labels])
    return labels, labels.max(1) * labels.sum(1), weights / weights.sum(2, keepdims=True)


def long_sums(examples: int, digits: int):
    """Probabilities for two numbers, and the digits of their sum."""
    random = np.random.default_rng(0)
    totals = random.integers(10**digits, size=(examples, 2)).sum(1)
    probs = random.dirichlet(np.ones(10), (examples, 2 * digits)).astype(np.float32)
    return probs, totals[:, None] // 10 ** np.arange(digits, -1, -1) % 10


def clauses(variables: int) -> str:
    """A .sympy file: as many random clauses as variables, each over three that lie near each other."""
    random, lines = np.random.default_rng(0), [f"shape [{variables}]"]
    for start in range(variables):
        near = min(start, variables - 6) + random.choice(6, 3, replace=False)
        lines.append(f"Or({', '.join(random.choice([f'X{at}', f'Not(X{at})']) for at in near)})")
    return "\n".join(lines)


def bits(examples: int, variables: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(0.05, 0.95, (examples, variables)).astype(np.float32)


def readable_digits(examples: int):
    """Inputs [examples, 3, 10] from which a linear layer can read the digits; their labels and results."""
    import torch

    labels, results, probs = three_digits(examples)
    inputs = torch.tensor(np.eye(10)[labels] + 0.2 * probs, dtype=torch.float32)
    return inputs, torch.tensor(labels), torch.tensor(results)


def as_lists(inputs, labels, results):
    return [list(example) for example in inputs], labels.tolist(), results.tolist()


def linear_parts(outputs: int = 10):
    """A network so small that the loop around it is what gets timed; its loss and optimiser."""
    import torch

    torch.manual_seed(0)
    network = torch.nn.Linear(10, outputs)
    return network, torch.nn.CrossEntropyLoss(), torch.optim.Adam(network.parameters(), 0.05)


def shifted_bags(rows: int):
    """A training set of two classes, and 50 bags of a tenth of its size in which their shares vary."""
    random = np.random.default_rng(0)

    def draw(count, share):
        labels = (random.random(count) < share).astype(int)
        return random.normal(size=(count, 20)) + 0.4 * labels[:, None], labels

    return *draw(rows, 0.3), [draw(rows // 10, share)[0] for share in np.linspace(0.1, 0.9, 50)]
