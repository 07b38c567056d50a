"""What a training step costs beyond PyTorch and the sweep: python -m benchmarks.step."""

import copy
import time

import torch
from torch import nn

from abl_logic import ABLModel, BasicNN, load_kb, make_bridge
from benchmarks.common import print_table

STEPS, EXAMPLES, ROUNDS = 200, 32, 8


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    digits = torch.randint(10, (STEPS * EXAMPLES, 2))
    X, sums = nn.functional.one_hot(digits) + 0.1 * torch.randn(*digits.shape, 10), digits.sum(1).numpy()
    kb, first, loss_fn = load_kb("addition"), nn.Linear(10, 10), nn.CrossEntropyLoss()

    def bridge(method: str) -> None:
        network = copy.deepcopy(first)
        model = ABLModel(BasicNN(network, loss_fn, torch.optim.SGD(network.parameters(), 1), batch_size=64))
        options = {"loops": 1, "segment_size": EXAMPLES, "eval_interval": None, "recover": False}
        make_bridge(method, model, kb).train((X, None, sums), **options)

    def pytorch(method: str) -> None:
        """The same calls into PyTorch, with targets that cost nothing."""
        network = copy.deepcopy(first)
        optimizer = torch.optim.SGD(network.parameters(), 1)
        targets = digits[:EXAMPLES].flatten() if method == "abl" else torch.full((2 * EXAMPLES, 10), 0.1)
        for inputs in X.flatten(0, 1).split(2 * EXAMPLES):
            logits = network(inputs)
            logits.detach().log_softmax(1).numpy()
            loss = loss_fn(logits, targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()

    def microseconds(method: str) -> list[float]:
        least = [float("inf")] * 2
        for _ in range(ROUNDS):
            for at, loop in enumerate([bridge, pytorch]):
                start = time.thread_time()
                loop(method)
                least[at] = min(least[at], (time.thread_time() - start) / STEPS * 1e6)
        return [*least, least[0] - least[1]]

    header = ["Method", "A step, us", "PyTorch alone, us", "The rest, with the sweep, us"]
    print_table(header, ([method, *microseconds(method)] for method in ("posterior", "abl")))


if __name__ == "__main__":
    main()
