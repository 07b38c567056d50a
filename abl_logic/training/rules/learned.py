"""What a learner of rules finds, and what the training loop asks of one."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

from abl_logic.languages.asp.compiling import CompilingKB

LEAST_FIT = 0.7
"""Rules that give a smaller share of the results than this fit none of the data's own."""
_MOST_CONTRADICTED = 0.02


class Rule(NamedTuple):
    """One thing that was learned.

    `evidence` is how much lower the log-likelihood of the training results is with the best `alternative` in
    its place, and `support` how many fewer of them then come out right.
    """

    text: str
    evidence: float
    support: int
    alternative: str = ""


class Rival(NamedTuple):
    """A runner-up: how it differs, its `fit`, and by how much its log-likelihood is `behind`.

    It is `tied` if the data cannot tell it from the winner.
    """

    text: str
    fit: float
    behind: float
    tied: bool = False


@dataclass
class Learned:
    """The outcome of learning rules, as in `bridge.learned`. Printing it gives a summary.

    `program` is the text of a knowledge base with nothing left to choose, and `kb` is that, loaded. `fit` is
    the share of the `examples` whose result it gives from the labels that the model reads, and `baseline` the
    share that always guessing the commonest result would give. `held_out` is the fit on `val_data`, if there
    was any. `runners_up` has the closest first. `contradicted` is the share of the examples that it gets
    wrong just as it does many others with the same labels.
    """

    source: CompilingKB = field(repr=False)
    program: str
    rules: list[Rule]
    runners_up: list[Rival]
    fit: float
    examples: int
    baseline: float = 0.0
    held_out: float | None = None
    contradicted: float = 0.0

    @cached_property
    def kb(self) -> CompilingKB:
        return self.source.rewritten(self.program)

    @property
    def verdict(self) -> Literal["learned", "tied", "fits none"]:
        """`tied` if a runner-up fits as well, and `fits none` if even the best rules fit badly."""
        chance = self.baseline if self.baseline < 1 else 0
        if self._least_fit < max(LEAST_FIT, (1 + chance) / 2) or self.contradicted > _MOST_CONTRADICTED:
            return "fits none"
        return "tied" if any(rival.tied for rival in self.runners_up) else "learned"

    @property
    def doubt(self) -> str | None:
        """Why the rules may not be the true ones, if there is a reason."""
        if self.verdict == "fits none":
            pattern = ", and fail regularly on certain labels" * (self.contradicted > _MOST_CONTRADICTED)
            return (
                f"None of the rules that were tried fits the data: the best give {self._least_fit:.0%} of "
                f"the results{pattern}. The true rule may not be among them, or the labels have not been "
                "learned."
            )
        if tied := [rival.text for rival in self.runners_up if rival.tied]:
            more = f"; and {len(tied) - 3:,} more" * (len(tied) > 3)
            return f"The data cannot tell the learned rules from these: {'; '.join(tied[:3])}{more}."
        return None

    @property
    def _least_fit(self) -> float:
        """A network can fit a small training set under any rule, by heart."""
        return self.fit if self.held_out is None else min(self.fit, self.held_out)

    def as_json(self) -> dict[str, Any]:
        """All but the program, as in a run's `metrics.json`."""
        return {
            "verdict": self.verdict,
            "doubt": self.doubt,
            "fit": self.fit,
            "examples": self.examples,
            "rules": [rule._asdict() for rule in self.rules],
            "runners_up": [rival._asdict() for rival in self.runners_up],
        }

    def __str__(self) -> str:
        return "\n".join([*described(self.as_json()), *filter(None, [self.doubt])])


def described(learned: dict[str, Any], most: int = 12) -> list[str]:
    """The lines of a summary, from `Learned.as_json`."""
    rules = learned["rules"]
    lines = [f"The learned rules give {learned['fit']:.1%} of {learned['examples']:,} training results:"]
    for rule in rules[:most]:
        than = f"with {rule['alternative']}" if rule["alternative"] else "without it"
        lines.append(f"  {rule['text']}  % {rule['support']:,} more right than {than}")
    lines += [f"  and {len(rules) - most:,} more"] * (len(rules) > most)
    return lines + [
        f"Runner-up, with {rival['fit']:.1%}: {rival['text']}" for rival in learned["runners_up"][:1]
    ]


class RuleLearner(Protocol):
    """A part of the training loop. Its state is saved in checkpoints, and is put back at a restart."""

    def begin(self, attempt: int) -> None:
        """Before the first step of each attempt, counted from 0. A resumed run loads its state instead."""

    def observe(self, step: int, beliefs: dict[Any, Any]) -> None:
        """After each step, counted from 1, with its examples' beliefs in the unknowns."""

    def is_lost(self) -> bool:
        """After the last step: whether its rules fit so badly that another attempt is called for."""

    def conclude(self) -> Learned:
        """After the last step; once more if a finished run is resumed."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
