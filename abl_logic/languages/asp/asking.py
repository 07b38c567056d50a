"""A program whose result also says whether some atoms hold, each in a part of its own."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import Declarations
from abl_logic.languages.asp.declare import CHOSEN, INPUT, LENGTH, PARTS, WHOLE, label_signatures
from abl_logic.languages.asp.facts import parse_atom
from abl_logic.languages.asp.source import Source
from abl_logic.languages.asp.statements import Statements

_RENAMED, _WHOLE, _ATOM = "__result", "__whole", "__atom({})"


def asking(statements: Statements, declarations: Declarations, atoms: Sequence[str]) -> tuple[Source, bool]:
    """The new program, and whether the old one's result is in parts.

    Constraints in place of parts would change which answer sets are optimal under weak constraints.
    """
    known = {INPUT, LENGTH, CHOSEN, *label_signatures(declarations), *statements.heads, *statements.defined}
    in_parts = PARTS in statements.heads
    rules = [f"result(K, V) :- {_RENAMED}(K, V)."] * in_parts
    rules += [f"result({_WHOLE}, V) :- {_RENAMED}(V)."] * (WHOLE in statements.heads)
    for at, text in enumerate(atoms):
        name, terms = parse_atom(text, "atom")
        if (name, len(terms)) not in known:
            wanted = f"{name}/{len(terms)}"
            close = get_close_matches(wanted, sorted(f"{each}/{arity}" for each, arity in known), n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise InputError(f"{statements.source.path} has no predicate {wanted}, for the atom {text}{hint}")
        atom = (_RENAMED if name == "result" else name) + f"({','.join(terms)})" * bool(terms)
        rules.append(f"result({_ATOM.format(at)}, 1) :- {atom}. result({_ATOM.format(at)}, 0) :- not {atom}.")
    return statements.source.renaming("result", _RENAMED).extended("\n".join(rules)), in_parts


def observation(in_parts: bool, result: Any, at: int) -> dict[Any, Any]:
    if result is None or not in_parts:
        return {_ATOM.format(at): 1, _WHOLE: result}
    return {_ATOM.format(at): 1, **(result if isinstance(result, Mapping) else dict(enumerate(result)))}
