"""QuaNet's network and its training loop."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from abl_logic.errors import InputError

BAGS_AN_EPOCH = 1024


class Summaries(NamedTuple):
    """What the network sees of each bag."""

    sequence: Tensor  # [bags, steps, features]
    estimates: Tensor  # [bags, methods, classes]; the last method's is the one to correct
    noise: Tensor  # [bags, 1]: how large sampling error is at the bag's size


class Network(nn.Module):
    """A bidirectional LSTM and an MLP that correct an estimate. The correction starts at zero."""

    def __init__(
        self, example: Summaries, hidden_size: int, n_layers: int, lstm_hidden_size: int, drop_p: float
    ) -> None:
        super().__init__()
        _, methods, classes = example.estimates.shape
        features = example.sequence.shape[2]
        self.lstm = nn.LSTM(features, lstm_hidden_size, n_layers, batch_first=True, bidirectional=True)
        self.hidden = nn.Linear(2 * lstm_hidden_size + methods * classes + 1, hidden_size)
        self.dropout = nn.Dropout(drop_p)
        self.output = nn.Linear(hidden_size, 1 + classes)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, bags: Summaries) -> Tensor:
        _, (states, _) = self.lstm(bags.sequence)
        start = bags.estimates[:, -1]
        # The other methods matter by how they differ from the last, and that is small.
        differences = 5 * (bags.estimates[:, :-1] - start[:, None]).flatten(1)
        hidden = self.hidden(
            torch.cat([states[-2], states[-1], start, differences, bags.noise], dim=1)
        ).relu()
        if self.training:
            # The mask is drawn on the host, so that one generator makes a run repeatable on any device.
            hidden = hidden * self.dropout(torch.ones(hidden.shape)).to(hidden.device)
        output = self.output(hidden)
        # The first output says how far to trust the starting estimate: the network can drop a useless one.
        return torch.softmax((start + 1e-3).log() * output[:, :1].exp() + output[:, 1:], dim=1)


def train(
    network: Network,
    training: tuple[Summaries, Tensor],
    validation: tuple[Summaries, Tensor],
    *,
    batch_size: int,
    max_epoch: int,
    patience: int,
    lr: float,
) -> list[float]:
    """Minimise squared error, keep the best epoch's weights, and return each epoch's validation loss."""
    optimiser = torch.optim.Adam(network.parameters(), lr=lr, fused=True)
    bags, true = training
    losses: list[float] = []
    for epoch in range(max_epoch):
        network.train()
        for batch in torch.randperm(len(true))[:BAGS_AN_EPOCH].split(batch_size):
            optimiser.zero_grad()
            nn.functional.mse_loss(
                network(Summaries(*(part[batch] for part in bags))), true[batch]
            ).backward()
            optimiser.step()
        network.eval()
        with torch.no_grad():
            loss = nn.functional.mse_loss(network(validation[0]), validation[1])
        if not loss.isfinite():
            raise InputError(f"QuaNet's loss is {loss.item()} in epoch {epoch + 1}: lower lr from {lr}")
        losses.append(loss.item())
        best_epoch = losses.index(min(losses))
        if best_epoch == epoch:
            best = copy.deepcopy(network.state_dict())
        elif epoch - best_epoch >= patience:
            break
    network.load_state_dict(best)
    return losses
