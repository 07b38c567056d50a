"""Training and evaluation mode, for a network of which the user holds a part in evaluation mode."""

from torch import nn


class Modes:
    """It remembers which parts are held, since that does not show while the whole is being evaluated."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._was_training: dict[nn.Module, bool] = {}
        self._was_frozen: set[nn.Module] = set()
        self._note()

    def evaluate(self) -> None:
        self._note()
        self._network.eval()

    def train(self) -> None:
        if self._network.training:
            return
        # A part that was frozen since, or that came frozen, is taken to be held too.
        frozen = self._frozen() - self._was_frozen
        held = [
            part
            for part in self._network.modules()
            if not part.training and (part in frozen or not self._was_training.get(part, True))
        ]
        self._network.train()
        for part in held:
            part.training = part is self._network

    def _note(self) -> None:
        if self._network.training:
            self._was_training = {part: part.training for part in self._network.modules()}
            self._was_frozen = self._frozen()

    def _frozen(self) -> set[nn.Module]:
        """The parts that have weights and none to train, with all that is inside them."""
        if all(weight.requires_grad for weight in self._network.parameters()):
            return set()
        return {
            inner
            for part in self._network.modules()
            if {weight.requires_grad for weight in part.parameters()} == {False}
            for inner in part.modules()
        }
