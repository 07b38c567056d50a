"""The text of a NeurASP program or observation, as plain ASP."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import clingo

from abl_logic.errors import InputError, KnowledgeError
from abl_logic.languages.asp.source import Source, blank_comments_and_strings, read_program

NEURAL, WEIGHED, DECLARING = "__nn", "__weighed", "__declaring"

_START = r"(?:\A|(?<=\])|(?<=\.)(?<!\.\.))\s*"
_NUMBER = r"@?\d+(?:\.\d*)?(?:e-?\d+)?"
_TO_FULL_STOP = r"(?:[^.]|\.\.|(?<=\d)\.(?=\d))*"
_NEURAL_RULE = re.compile(rf"{_START}(nn)\s*\((?:[^.\[]|\.\.)*,\s*(\[)([^\]]*)(\])\s*\)")
# No rule of ASP starts with a number and a name, and `1. a` is the end of one and the start of another.
_WEIGHT = rf"({_NUMBER})(?<!\.)\s+(?=-?_*[a-z])"
_WEIGHED_RULE = re.compile(rf"{_START}(?P<rule>{_WEIGHT}{_TO_FULL_STOP})\.")
_ALTERNATIVE = re.compile(rf"(?:\A|;)\s*{_WEIGHT}")
_ONE_LITERAL = re.compile(rf"{_START}:-\s*(not\s+)?(-?[a-z][\w(), -]*)\.(?!\.)")


class Weight(NamedTuple):
    probability: float
    is_learnable: bool


def read_neurasp(path: Path) -> tuple[Source, list[list[Weight]]]:
    """The program, whose lines keep their numbers, and the weights of each probabilistic rule.

    A neural rule derives `NEURAL(Call, Values)`. A probabilistic one gives `WEIGHED(Rule, Place, Atom)`,
    and offers its atoms while `DECLARING` holds.
    """
    text = read_program(path)
    code, edits, rules = _code(text), list[tuple[int, int, str]](), list[list[Weight]]()

    def refusal(at: int, why: str) -> KnowledgeError:
        return KnowledgeError(f"{path}:{text.count(chr(10), 0, at) + 1}: {why}")

    for match in _NEURAL_RULE.finditer(code):
        if "," not in match[3] or ".." in match[3] or ";" in match[3]:
            raise refusal(match.start(1), "the domain of nn/2 must list at least two values, one by one")
        edits += [(*match.span(1), NEURAL), (*match.span(2), "("), (*match.span(4), ")")]
    for match in _WEIGHED_RULE.finditer(code):
        start, end = match.span("rule")
        found = list(_ALTERNATIVE.finditer(match["rule"]))
        if len(found) < 2 or ":" in match["rule"] or match["rule"].count(";") >= len(found):
            raise refusal(start, "a probabilistic rule has no body, and two or more atoms: 0.3 a; 0.7 b.")
        weights = [Weight(float(each[1].lstrip("@")), each[1][0] == "@") for each in found]
        fixed = sum(each.probability for each in weights if not each.is_learnable)
        if fixed > 1 + 1e-9 and any(each.is_learnable for each in weights):
            raise refusal(start, "the fixed probabilities of this rule leave none for its @ ones")
        ends = [*(start + each.start() for each in found[1:]), end]
        atoms = [text[start + each.end() : stop] for each, stop in zip(found, ends, strict=True)]
        atoms = [_on_one_line(atom) for atom in atoms]
        facts = "".join(f"{WEIGHED}({len(rules)},{at},{atom}). " for at, atom in enumerate(atoms))
        breaks = "\n" * match["rule"].count("\n")
        edits.append((start, end, f"{facts}{{{'; '.join(atoms)}}} :- {DECLARING}{breaks}"))
        rules.append(weights)
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return Source.read(path, text), rules


def split_observation(
    observation: str, constants: Collection[str]
) -> tuple[str, list[tuple[clingo.Symbol, bool]]]:
    """What must be grounded, and the atoms that the other statements only require to be true or false."""
    try:
        code = Source.read(Path("observation"), observation).code
    except KnowledgeError as error:
        raise InputError(str(error).partition(": ")[2]) from None
    if _NEURAL_RULE.search(code) or _WEIGHED_RULE.search(code):
        raise InputError("neural and probabilistic rules belong in the program")
    if "#program" in code:
        raise InputError("#program is not supported")
    rest, required = observation, []
    for match in reversed([] if "#const" in code else list(_ONE_LITERAL.finditer(code))):
        with suppress(RuntimeError):  # It has a variable, or several literals.
            atom = clingo.parse_term(match[2], logger=lambda *_: None)
            is_plain = not any(word in constants for word in re.findall(r"\w+", match[2]))
            if is_plain and atom.type == clingo.SymbolType.Function and atom.name:
                rest = rest[: match.start()] + " " + rest[match.end() :]
                required.append((atom, bool(match[1])))
    return rest.strip(), required


def _code(text: str) -> str:
    return "".join(blank_comments_and_strings(text))


def _on_one_line(atom: str) -> str:
    return re.sub(r'("(?:[^"\\]|\\.)*")|%\*[\s\S]*?\*%|%.*|\n', lambda match: match[1] or " ", atom)
