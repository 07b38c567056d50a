"""What a program of any dialect answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

from abl_logic.engines.limits import Limits
from abl_logic.errors import InputError

Networks = Mapping[str, nn.Module]
Inputs = Mapping[str, Any]


class Program(nn.Module, ABC):
    """A probabilistic logic program, from `load_program`.

    `parameters()` holds its learnable probabilities. The networks stay yours: give their parameters to an
    optimiser, and move them to a device, yourself.
    """

    def __init__(self, path: Path, networks: Networks, limits: Limits) -> None:
        super().__init__()
        self.path, self.networks, self.limits = path, dict(networks), limits

    def probabilities(self) -> dict[str, float]:
        """The probability of each atom that the file's `query/1` names, given its evidence."""
        raise InputError(f"{self.path} names no queries in this dialect; call log_prob")

    def log_prob(self, queries: Sequence[str], inputs: Sequence[Inputs] | None = None) -> torch.Tensor:
        """The log-probability of each query, as a differentiable tensor `[batch]`.

        A query is the text of a ground goal, or for NeurASP of an observation. `inputs` has a dict for
        each query, which gives the tensor that each of its names stands for.
        """
        inputs = self._checked(queries, inputs)
        return self._log_prob(queries, inputs) if len(queries) else torch.zeros(0)

    def forward(self, queries: Sequence[str], inputs: Sequence[Inputs] | None = None) -> torch.Tensor:
        """The same as `log_prob`."""
        return self.log_prob(queries, inputs)

    @staticmethod
    def _checked(queries: Sequence[str], inputs: Sequence[Inputs] | None) -> Sequence[Inputs]:
        if isinstance(queries, str) or not all(isinstance(query, str) for query in queries):
            raise InputError('queries must be a list of texts, such as ["alarm"]')
        inputs = [{}] * len(queries) if inputs is None else inputs
        if isinstance(inputs, Mapping) or not all(isinstance(each, Mapping) for each in inputs):
            raise InputError('inputs must be a list with a dict for each query, such as [{"a": tensor}]')
        if len(inputs) != len(queries):
            raise InputError(f"there are {len(queries)} queries, but inputs for {len(inputs)}")
        return inputs

    @abstractmethod
    def _log_prob(self, queries: Sequence[str], inputs: Sequence[Inputs]) -> torch.Tensor:
        """For at least one query, and as many inputs."""
