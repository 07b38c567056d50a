"""What there is to say of one example, and how to say it."""

from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from abl_logic.data.cells import as_json, format_value
from abl_logic.diagnosis.conflict import Conflict
from abl_logic.diagnosis.derivation import Step
from abl_logic.diagnosis.rules import Rule
from abl_logic.wording import counted, table


@dataclass(frozen=True)
class Reading:
    """One label of one input. A value that is not known is None."""

    input: int
    name: str
    read: Any
    read_probability: float | None
    abduced: Any
    abduced_probability: float | None
    true: Any

    @property
    def revised(self) -> bool:
        return self.abduced is not None and self.abduced != self.read


@dataclass
class Account:
    """One example, explained. It prints as `abl-logic explain` does.

    conflict: why the labels as read could not stay or, if the example is impossible, why none fit. Without
        any one of its lines the rest could hold; it need not be the smallest. A label enters as the values
        that have any probability, an `#external` fact as set or not set, and `#defined` facts as part of the
        program. Rules are minimised in ASP and formulas. Prolog's clauses and weak constraints are only
        listed.
    derivation: each ground rule of ASP, premises first, where `not p [as q]` names an atom that stops `p`; or
        each clause of a Prolog proof.
    """

    status: str  # of the best labelling: optimal, budget or impossible
    result: Any  # as observed
    facts: list[str]
    readings: list[Reading]
    labels: Any = None  # the best labelling
    unknowns: dict[Any, Any] = field(default_factory=dict)
    as_read: str = ""  # what the rules make of the labels as they were read
    conflict: Conflict | None = None
    """Why the example is impossible; otherwise, why the labels as read could not stay."""
    derivation: list[Step] = field(default_factory=list)
    negated: list[Rule] = field(default_factory=list)
    """Rules for atoms that the derivation needs to be false."""
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        conflict = self.conflict and vars(self.conflict) | {"rules": _dicts(self.conflict.rules)}
        return as_json(
            vars(self)
            | {"readings": [vars(each) | {"revised": each.revised} for each in self.readings]}
            | {"derivation": [each._asdict() | {"rule": each.rule._asdict()} for each in self.derivation]}
            | {"conflict": conflict, "negated": _dicts(self.negated)}
        )

    def __str__(self) -> str:
        observed = [f"Result: {format_value(self.result)}"] * (self.result is not None)
        observed += [f"Facts: {' '.join(self.facts)}"] * bool(self.facts)
        sections = [
            observed,
            self._table(),
            self._verdict(),
            self._conflict(),
            self._derivation(),
            self.notes,
        ]
        return "\n\n".join("\n".join(lines) for lines in sections if lines)

    def _table(self) -> list[str]:
        rows = [["input", "label", "read as", "probability", "revised to", "probability", "true"]]
        for each in self.readings:
            if each.read is None and each.abduced is None:
                continue
            revision = (
                [format_value(each.abduced), _share(each.abduced_probability)] if each.revised else ["", ""]
            )
            read = [format_value(each.read), _share(each.read_probability)]
            rows.append([str(each.input), each.name, *read, *revision, format_value(each.true)])
        return table(
            list(zip(*(column for column in zip(*rows, strict=True) if any(column[1:])), strict=True))
        )

    def _verdict(self) -> list[str]:
        revised = sum(each.revised for each in self.readings)
        if self.status == "impossible":
            verdict = "The example is impossible."
        elif self.labels is None:
            verdict = "The budget ran out before any consistent labelling was found."
        else:
            verdict = f"Abduction revised {counted(revised, 'label')}." if revised else "Nothing was revised."
            verdict += " The budget ran out, so a likelier labelling may exist." * (self.status == "budget")
        chosen = [
            f"The unknown {format_value(name)} is {format_value(it)}." for name, it in self.unknowns.items()
        ]
        return [" ".join(filter(None, [self.as_read, verdict])), *chosen]

    def _conflict(self) -> list[str]:
        if self.conflict is None:
            return []
        title = "These cannot all hold" + (
            "" if self.conflict.minimal else " (fewer may do; the budget ran out)"
        )
        return [
            f"{title}:",
            *(f"  {each}" for each in self.conflict.observations),
            *_quoted(self.conflict.rules),
        ]

    def _derivation(self) -> list[str]:
        if not self.derivation:
            return []
        rows = [
            (each.rule.place, each.conclusion + f"  from  {', '.join(each.premises)}" * bool(each.premises))
            for each in self.derivation
        ]
        rules = sorted({each.rule for each in self.derivation}, key=_in_file_order)
        lines = ["The derivation:", *(f"  {row}" for row in table(rows)), "", "Its rules:", *_quoted(rules)]
        return lines + ["", "It needs these not to apply:", *_quoted(self.negated)] * bool(self.negated)


def _quoted(rules: list[Rule]) -> list[str]:
    width = max((len(rule.place) for rule in rules), default=0)
    return [f"  {rule.place:{width}}  {indent(rule.text, ' ' * (width + 4)).lstrip()}" for rule in rules]


def _in_file_order(rule: Rule) -> tuple[str, int, str]:
    file, _, line = rule.place.rpartition(":")
    return file, int(line) if line.isdigit() else 0, rule.text


def _share(probability: float | None) -> str:
    return "" if probability is None else f"{probability:.3g}"


def _dicts(rules: list[Rule]) -> list[dict[str, str]]:
    return [rule._asdict() for rule in rules]
