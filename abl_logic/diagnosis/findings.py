"""What a check found, and how to say it."""

from dataclasses import dataclass, field
from textwrap import TextWrapper
from typing import Any

from abl_logic.data.cells import as_json, format_value
from abl_logic.diagnosis.measure import Measures
from abl_logic.diagnosis.shortcuts.found import Shortcuts
from abl_logic.knowledge import KnowledgeBase
from abl_logic.wording import counted, duration, large, listed

_WIDTH, _LONGEST_RESULT = 110, 30
_MOST_JSON_DIGITS = 1000  # Python refuses to write much longer integers.


@dataclass
class Findings:
    """What `check_kb` found. It prints as `abl-logic check` does."""

    kb: KnowledgeBase
    mistakes: list[str] = field(default_factory=list)  # with these, nothing can be learned
    warnings: list[str] = field(default_factory=list)
    lengths: list[Measures] = field(default_factory=list)
    shortcuts: Shortcuts | None = None  # None if there are mistakes
    scope: str = ""  # the examples whose shortcuts those are
    search: str = ""  # if rules are left to be learned from modes, how many programs those allow
    load_seconds: float | None = None  # to load and compile, if whoever did that noted it

    def as_json(self) -> dict[str, Any]:
        shortcuts = None
        if found := self.shortcuts:
            count = found.count if found.log10_count < _MOST_JSON_DIGITS else None
            totals = {
                "scope": self.scope,
                "count": count,
                "log10_count": found.log10_count,
                "exact": found.exact,
            }
            shortcuts = totals | {name: value for name, value in vars(found).items() if name != "factors"}
        lengths = [
            vars(each)
            | {"labellings": _writable(each.labellings), "accepted": _writable(each.accepted)}
            | {"fitting": [(result, _writable(count)) for result, count in each.fitting]}
            for each in self.lengths
        ]
        declared = {"kb": self.kb.name, "columns": self.kb.groups, "unknowns": self.kb.priors}
        declared |= {"search": self.search} if self.search else {}
        problems = {"mistakes": self.mistakes, "warnings": self.warnings}
        return as_json(
            declared
            | problems
            | {"load_seconds": self.load_seconds, "lengths": lengths, "shortcuts": shortcuts}
        )

    def __str__(self) -> str:
        problems = [
            *(f"Mistake: {each}" for each in self.mistakes),
            *(f"Warning: {each}" for each in self.warnings),
        ]
        sections = [self._declared(), *map(self._measured, self.lengths), self._shortcuts()]
        return "\n\n".join(
            "\n".join(lines) for lines in [*sections, problems or ["No mistakes found."]] if lines
        )

    def _declared(self) -> list[str]:
        kb = self.kb
        lines = [f"{kb.name}: {'gives a result' if kb.has_result else 'constraints only, with no result'}"]
        lines[0] += f"; ready in {duration(self.load_seconds)}" if self.load_seconds else ""
        for group, columns in kb.groups.items():
            order = ", ".join(map(format_value, columns))
            lines.append(f"{group}, {counted(len(columns), 'column')} in this order: {order}")
        for name, prior in kb.priors.items():
            likeliest = max(prior, key=prior.__getitem__)
            kind = "hypothesis" if name in kb.declarations.hypotheses else "unknown"
            lines.append(
                f"{kind} {format_value(name)}, {counted(len(prior), 'value')}: "
                f"taken below to be {format_value(likeliest)} (prior {prior[likeliest]:.3g})"
            )
        return _section(*lines, *filter(None, [self.search]))

    def _measured(self, each: Measures) -> list[str]:
        accepted = "too many to count in the budget" if each.accepted is None else large(each.accepted)
        accepted = "all" if each.accepted == each.labellings else accepted
        lines = [f"labellings: {large(each.labellings)}; accepted: {accepted}"]
        if self.kb.declarations.shows and not self.kb.declarations.own_shows:
            shown = self.kb.shown(each.length).items()
            lines += [f"{group} is shown by input {listed(inputs)}" for group, inputs in shown if inputs]
        if each.fitting:
            fewest, most = (_fit(*each.fitting[at]) for at in (0, -1))
            same = each.fitting[0][1] == each.fitting[-1][1]
            among = f"{'' if each.all_results else 'a sample of '}{counted(len(each.fitting), 'result')}"
            among += ", counted anew for each set of facts" * each.with_facts
            spread = f"from {fewest} to {most}, median {large(each.fitting[len(each.fitting) // 2][1])}"
            lines.append(f"labellings that fit a result: {fewest if same else spread}, over {among}")
        elif self.kb.has_result and not self.mistakes:
            lines.append("labellings that fit a result: not counted in the budget")
        lines.append(f"engine: {each.reason}")
        if not self.mistakes:
            abduce, marginals = (
                "not within the budget" if seconds is None else duration(seconds)
                for seconds in (each.abduce_seconds, each.marginals_seconds)
            )
            lines.append(f"time an example: best labelling {abduce}, exact marginals {marginals}")
            lines.append(f"training will use {each.marginals} marginals")
            lines += [f"too much to compile: {rule}" for rule in each.causes]
        return _section(f"With {counted(each.length, 'input')}", *lines)

    def _shortcuts(self) -> list[str]:
        if self.shortcuts is None:
            return []
        lines = [self.shortcuts.headline(), *self.shortcuts.details()]
        lines += ["the facts of real examples may change this: pass --data"] * self.scope.endswith("no facts")
        return _section(f"Reasoning shortcuts, for {self.scope}", *lines)


def _section(title: str, *lines: str) -> list[str]:
    wrapper = TextWrapper(_WIDTH, "  ", "      ", break_on_hyphens=False, break_long_words=False)
    return [title, *map(wrapper.fill, lines)]


def _fit(result: Any, count: int) -> str:
    text = format_value(result)
    return large(count) + f" (as for {text})" * (len(text) <= _LONGEST_RESULT)


def _writable(count: int | None) -> int | str | None:
    return count if count is None or count < 10**_MOST_JSON_DIGITS else large(count)
