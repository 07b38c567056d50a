"""What is known of a program besides its diagram, as JSON."""

import json
from fractions import Fraction
from typing import Any

from abl_logic.knowledge.declarations import Structure
from abl_logic.languages.asp.instance import Evidence


def written(note: object) -> str:
    return json.dumps(
        note,
        default=lambda each: {"frac": each.as_integer_ratio()} if isinstance(each, Fraction) else vars(each),
    )


def read_evidence(fields: dict[str, Any]) -> Evidence:
    evidence = Evidence(**fields)
    evidence.keys = evidence.keys and [_revived(key) for key in evidence.keys]
    evidence.values = [[_revived(value) for value in part] for part in evidence.values]
    return evidence


def read_structure(text: str) -> Structure:
    return Structure(*_revived(json.loads(text)))


def _revived(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_revived, value))
    return Fraction(*value["frac"]) if isinstance(value, dict) else value
