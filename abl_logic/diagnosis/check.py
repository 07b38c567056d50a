"""Checking a knowledge base, and optionally its data, before any training."""

import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from abl_logic.data.cells import format_value
from abl_logic.diagnosis.blame import find_conflict
from abl_logic.diagnosis.cases import cases_of, label_names
from abl_logic.diagnosis.example import Example
from abl_logic.diagnosis.findings import Findings
from abl_logic.diagnosis.inspection import in_child, program_of, takes_facts
from abl_logic.diagnosis.lint import lint
from abl_logic.diagnosis.measure import measure
from abl_logic.diagnosis.misfits import label_warning, misfits
from abl_logic.diagnosis.shortcuts.count import find_shortcuts, require_budget
from abl_logic.diagnosis.survey import Survey, survey_all, survey_given
from abl_logic.engines.diagram.diagram import FREE
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.space import ExampleError, NoResult
from abl_logic.languages import AspKB
from abl_logic.languages.asp.instance import NeedsFacts
from abl_logic.languages.asp.modes.candidates import Candidates
from abl_logic.languages.asp.modes.cases import cases_for
from abl_logic.wording import counted, listed

if TYPE_CHECKING:
    from abl_logic.data.batch import Batch


def check_kb(kb: KnowledgeBase, examples: "Batch | None" = None, *, budget: float = 10.0) -> Findings:
    """A mistake that stops a length from being grounded, such as an overflow, raises `KnowledgeError`.

    `budget` is in seconds: once for the shortcuts, and once more for the other counts and the timings.

    Labellings are all tried if a length has at most 10,000 (256 under the solver), and otherwise a seeded
    sample. Queries are timed on the spot, with readings that are nine tenths right.

    Mistakes: every labelling is rejected; none has a result (ASP); there is no result and all are accepted;
    no example of the data fits.

    Warnings: some labellings have no result, or several; a rule never applies; a predicate is derived and
    never read; no rule reads some input; SWI-Prolog's own warnings; examples that no labelling fits; true
    labels that contradict the rules or their result.
    """
    require_budget(budget)
    lengths = kb.lengths or (() if examples is None else tuple(np.unique(examples.lengths).tolist()))
    if not lengths:
        raise InputError(f"{kb.name} takes any number of inputs: declare its lengths, or pass examples")
    kb.prepare(lengths)
    found = Findings(kb)
    if isinstance(kb, AspKB) and kb.declarations.modes:  # All else depends on the rules that are learned.
        found.search = Candidates(kb, cases_for(kb, lengths)).summary()
        return found
    if isinstance(kb, AspKB):
        work = partial(lint, program_of(kb), {length: label_names(kb, length) for length in lengths})
        try:
            found.warnings += in_child(kb, work, "looking for rules that never apply")
        except BudgetError as error:
            found.warnings.append(str(error))
        except NeedsFacts:
            pass
    given = Survey() if examples is None else _check_data(kb, examples, found, budget / 4)
    seconds = budget / len(lengths)
    defined, waiting = kb.declarations.defined, []  # the lengths that show nothing without such facts
    own = [*given.cases, *cases_of(kb, examples)] if examples is not None and defined else []
    for length in lengths:
        survey = Survey()
        with suppress(*[ExampleError] * bool(defined)):
            survey = survey_all(kb, [length], time.monotonic() + seconds / 2)
        if defined and not (survey.cases and kb.layout(length).labels):
            waiting.append(length)
            if cases := next((each for each in own if kb.layout(each.length).length == length), None):
                found.lengths.append(measure(kb, cases.length, cases, complete=False, seconds=seconds / 2))
            continue
        if not _is_hopeless(kb, length, survey, found, seconds / 4):
            _note_odd_labellings(kb, length, survey, found)
        survey = given if any(each.length == length for each in given.cases) else survey
        cases = next((each for each in survey.cases if each.length == length), None)
        found.lengths.append(measure(kb, length, cases, survey.complete, seconds / 2))
    unbound = not kb.has_result and not takes_facts(kb, lengths)
    if unbound and all(each.accepted == each.labellings for each in found.lengths):
        found.mistakes.append(
            f"{kb.name}: it has no result and accepts every labelling, so it can teach nothing"
        )
    if waiting and examples is None:
        found.warnings.append(
            f"{kb.name}: with {listed(waiting, 'or')} inputs and no facts of {listed(defined, 'or')}, no "
            f"labelling {'has a result' if kb.has_result else 'is accepted'}; pass --data to check examples"
        )
    if not found.mistakes and (given.cases or not waiting):
        found.shortcuts = find_shortcuts(
            kb, examples if given.cases else None, lengths=lengths, budget=budget
        )
        found.scope = "all examples" + " that set no facts" * takes_facts(kb, lengths)
        if examples is not None and given.cases:
            labelled = sum(int((each.labels != FREE).all(axis=1).sum()) for each in cases_of(kb, examples))
            found.scope = f"the {counted(labelled, 'training example')}" + " with true labels" * (
                labelled < len(examples)
            )
        elif examples is not None:
            found.scope += ", as the data has no true labels to go by"
    return found


def _is_hopeless(kb: KnowledgeBase, length: int, survey: Survey, found: Findings, seconds: float) -> bool:
    if survey.cases:
        return False
    anything = Example(kb, length, kb.layout(length).even_scores(), None, [], {}, seconds)
    if conflict := find_conflict(anything, []):
        # The examples' facts may be what makes a labelling acceptable.
        by_facts = takes_facts(kb, [length]) and conflict.observations
        rules = listed([rule.place for rule in conflict.rules])
        text = (
            f"with {counted(length, 'input')}{' and no facts' * bool(by_facts)}, every labelling is rejected"
        )
        (found.warnings if by_facts else found.mistakes).append(
            f"{kb.name}: {text}" + f"; see {rules}" * bool(rules)
        )
    elif survey.left_out.keys() - {NoResult.REJECTED} == {NoResult.NONE} and not takes_facts(kb, [length]):
        if not survey.complete or kb.priors:
            return False
        found.mistakes.append(f"{kb.name}: with {counted(length, 'input')}, no labelling has a result")
    else:
        return False
    return True


def _note_odd_labellings(kb: KnowledgeBase, length: int, survey: Survey, found: Findings) -> None:
    for reason, verb in (NoResult.NONE, "no result"), (NoResult.SEVERAL, "several results"):
        if labellings := survey.left_out.get(reason):
            found.warnings.append(
                f"{kb.name}: {verb} for {len(labellings):,} of {counted(survey.tried, 'labelling')} tried, "
                f"such as {format_value(labellings[0])}"
            )


def _check_data(kb: KnowledgeBase, examples: "Batch", found: Findings, seconds: float) -> Survey:
    impossible, checked = misfits(kb, examples, seconds, labelled=False)
    if checked < len(examples):
        found.warnings.append(
            f"the budget allowed checking {checked:,} of the {counted(len(examples), 'example')}"
        )
    if impossible:
        total, names = counted(len(examples), "training example"), listed(map(examples.name, impossible))
        text = f"no labelling fits {len(impossible):,} of the {total}: {names}"
        (found.mistakes if len(impossible) == len(examples) else found.warnings).append(text)
    possible = np.setdiff1d(np.arange(len(examples)), impossible)
    if len(possible) and (contradiction := label_warning(kb, examples[possible], seconds)):
        found.warnings.append(contradiction)
    return survey_given(kb, examples, time.monotonic() + seconds)
