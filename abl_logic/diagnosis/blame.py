"""Finding the conflict in an impossible example, in the way that its language allows."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from abl_logic.data.cells import format_value
from abl_logic.diagnosis.cases import values_of
from abl_logic.diagnosis.conflict import Conflict, Observation, asp_conflict, rules_about, smallest
from abl_logic.diagnosis.example import Example
from abl_logic.diagnosis.inspection import in_child, looked_into
from abl_logic.diagnosis.proof import prove
from abl_logic.diagnosis.rules import Rule
from abl_logic.knowledge import Status
from abl_logic.languages import AspKB, PrologKB
from abl_logic.wording import listed


def find_conflict(example: Example, notes: list[str]) -> Conflict | None:
    """None if it is possible. A label is observed to be among the values that have any probability."""
    if example.query(example.result).best(example.scores).status[0] != Status.IMPOSSIBLE:
        return None
    kb = example.kb
    if isinstance(kb, AspKB):
        return _in_asp(kb, example, notes)
    conflict = _by_queries(example, isinstance(example.result, list | dict))
    return (
        replace(conflict, rules=_in_prolog(example, conflict, notes))
        if isinstance(kb, PrologKB)
        else conflict
    )


def _in_asp(kb: AspKB, example: Example, notes: list[str]) -> Conflict:
    program, evidence, given = looked_into(kb, example)
    layout, observations = example.layout, list(_labels(example))
    for variable, name in enumerate(layout.unknowns, layout.labels):
        prior = (layout.priors if name in layout.own else kb.priors)[name]
        weights = enumerate(prior.values())
        allowed = [given[variable]] if given[variable] >= 0 else [at for at, weight in weights if weight]
        observations += _among(f"the unknown {format_value(name)}", variable, list(prior), allowed)
    facts = sorted(enumerate(evidence.facts, layout.scored), key=lambda fact: given[fact[0]])
    observations += [
        Observation(f"the fact {text} is {'not ' * (not given[at])}set", at, (given[at],))
        for at, text in facts
    ]
    parts, underivable = _parts(example.result, evidence.keys is not None), dict[str, list[Any]]()
    keys = [None] if evidence.keys is None else evidence.keys
    for variable, (key, values) in enumerate(
        zip(keys, evidence.values, strict=False), len(given) - len(evidence.values)
    ):
        if given[variable]:
            key = key if key in parts else next(each for each in parts if each not in keys)
            observations.append(
                Observation(text := _result_text(key, parts[key]), variable, (given[variable],))
            )
            underivable |= {text: values} if given[variable] > len(values) else {}

    seconds = 2 * kb.limits.seconds + example.budget
    ask = partial(in_child, kb, doing="finding the conflict", seconds=seconds)
    conflict = ask(partial(asp_conflict, program, layout.length, observations, example.budget))
    if conflict is None:
        notes.append("Some answer set fits, but it is not optimal under the weak constraints.")
        return replace(
            _by_queries(example, evidence.keys is not None),
            rules=ask(partial(rules_about, program, "weak")),
        )
    for text in underivable.keys() & conflict.observations:
        derivable = listed(map(format_value, underivable[text])) or "none at all"
        notes.append(f"No rule can derive that value. They can derive {derivable}.")
        conflict = replace(conflict, rules=ask(partial(rules_about, program, "result")))
    return conflict


def _in_prolog(example: Example, conflict: Conflict, notes: list[str]) -> list[Rule]:
    """A clause cannot be switched off, so these are the ones that the labels run through."""
    rows = [scores for *_, scores in example.labels()]
    proof = prove(example, [int(row.argmax()) for row in rows], None)
    about_labels = any(each.text in conflict.observations for each in _labels(example))
    if not (about_labels and proof.steps and all(np.isfinite(row).sum() == 1 for row in rows)):
        return proof.entry
    if not proof.proved:
        conclusion, (goal,), rule = proof.steps[0]
        notes.append(f"As read, the proof gets as far as {rule.place}, where {goal} fails in {conclusion}.")
    return list(dict.fromkeys(step.rule for step in proof.steps))


def _by_queries(example: Example, in_parts: bool) -> Conflict:
    """The observations alone. Facts and unknowns stay as they are."""
    layout, deadline = example.layout, time.monotonic() + example.budget
    parts = _parts(example.result, in_parts)
    keys = {Observation(_result_text(key, value), layout.scored, ()): key for key, value in parts.items()}

    def possible(some: Sequence[Any]) -> bool | None:
        if (seconds := deadline - time.monotonic()) <= 0:
            return None
        scores = np.zeros((1, layout.slots))
        for each in (each for each in some if each not in keys):
            start, size = layout.offsets[each.variable], layout.sizes[each.variable]
            scores[0, start : start + size] = np.where(np.isin(range(size), each.allowed), 0, -np.inf)
        result: Any = {keys[each]: parts[keys[each]] for each in some if each in keys}
        if not (result and in_parts):
            result = result.get(None)
        elif not isinstance(example.result, dict):
            result = [result.get(at) for at in range(len(example.result))]
        ranked = example.query(result, budget=seconds / 4).best(layout.split_scores(scores)[0])
        return True if ranked.found[0] else False if ranked.status[0] == Status.IMPOSSIBLE else None

    return smallest([*_labels(example), *keys], possible)


def _labels(example: Example) -> Iterator[Observation]:
    for variable, at, name, scores in example.labels():
        allowed = np.flatnonzero(scores > -np.inf).tolist()
        yield from _among(f"{name} of input {at}", variable, values_of(example.kb, name), allowed)


def _among(subject: str, variable: int, values: Sequence[Any], allowed: list[int]) -> list[Observation]:
    texts = listed([format_value(values[at]) for at in allowed], "or") or "nothing: all have probability 0"
    return [Observation(f"{subject} is {texts}", variable, tuple(allowed))] * (len(allowed) < len(values))


def _parts(result: Any, in_parts: bool) -> dict[Any, Any]:
    """What is observed, by key; a whole result has the key None."""
    pairs = (
        [(None, result)]
        if result is None or not in_parts
        else result.items()
        if isinstance(result, dict)
        else enumerate(result)
    )
    return {key: value for key, value in pairs if value is not None}


def _result_text(key: Any, value: Any) -> str:
    part = "" if key is None else f"part {format_value(key)} of "
    return f"{part}the result is {format_value(value)}"
