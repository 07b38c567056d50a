"""When to restart a stuck run, and which of its attempts to keep."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from abl_logic.training.probe import Reading

MOST_ATTEMPTS = 4
_ALIKE = 0.02  # as a difference in the share of labels revised
_CLEAR_WIN = 0.6  # as a ratio of those shares

State = dict[str, Any]


@dataclass
class Attempts:
    """A later attempt must clearly beat an earlier one, so that a needless restart costs only time."""

    first: State  # training as it began
    count: int = 1
    may_restart: bool = True
    rival: State = field(default_factory=dict)  # the best attempt set aside, with its share "revised"

    def after_stuck(self, mine: State, stuck: Reading, say: Callable[[str], None], how: str = "") -> State:
        """Where to go on from: the start, or the best attempt so far."""
        gain = self.rival["revised"] - stuck.revised if self.rival else 1
        if gain > _ALIKE:
            self.rival = mine | {"revised": stuck.revised}
        # Two attempts that are equally poor point to the task or to noisy results, not to bad luck.
        if self.count < MOST_ATTEMPTS and (abs(gain) > _ALIKE or stuck.starved):
            self.count += 1
            say(f"step {mine['step']}: stuck, with {stuck}. Restarting: attempt {self.count}{how}.")
            return self.first | {"attempt": self.count - 1}
        say(f"step {mine['step']}: still {stuck}. The task may be hard, or the results noisy.")
        return self._keep(self.rival, say)

    def after_end(self, mine: State, revised: float, say: Callable[[str], None]) -> State:
        """The attempt to keep; or one set aside that might yet win, and so is to be finished first."""
        rival = self.rival
        if not self.may_restart:  # this is the earlier one, now finished too
            return self._keep(rival if rival["revised"] < revised - _ALIKE else mine, say)
        if revised < _CLEAR_WIN * rival["revised"]:
            return self._keep(mine, say)
        if rival["step"] == mine["step"]:
            return self._keep(mine if revised < rival["revised"] - _ALIKE else rival, say)
        self.rival, self.may_restart = mine | {"revised": revised}, False
        return rival

    def _keep(self, chosen: State, say: Callable[[str], None]) -> State:
        self.rival, self.may_restart = {}, False
        say(f"Keeping attempt {chosen['attempt'] + 1}, the best of {self.count}.")
        return chosen
