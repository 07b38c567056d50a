"""Values, labels and facts as text: in a table's cell, a folder's name or an option.

A result is `7`, `-0.5`, `1/3`, `true`, `cat` or `(1, a)`; in parts, `[1, 0, 8]` or `{stop: true}`, with
`null` or a gap (`[1,,8]`) for a part not observed. Quotes keep `"7"` text. What is wrong or ambiguous, such
as `#N/A`, `1,234`, `1.234` among whole numbers or a rounded `1.2E+15`, is an error.

A label is the input's value. For an input that shows several concepts it has a value for each, then the
attributes that are true, between commas: `7,red,bold`. Where two concepts share values, name them:
`tens=4,ones=3`. With attributes only and none true, it is `none`.

Text that a spreadsheet would run as a formula is written with a leading `'`, which reading takes off again.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from itertools import compress
from typing import Any

import numpy as np

from abl_logic.data.rows import Arrays, take
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.structure import Length, Structure, by_structure

NO_ATTRIBUTES = "none"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_FRACTION = re.compile(r"(?:frac\()?(-?\d+) *[/,] *(0*[1-9]\d*)\)?", re.ASCII)


def parse_value(text: str, keep_gaps: bool = True) -> Any:
    """A number, bool, fraction, tuple, list or dict where `text` spells one; None if empty; else the text."""
    text = text.strip()
    number = text.replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(number):
        exact = Fraction(number)
        return int(exact) if exact.denominator == 1 else float(exact)
    if (parts := _FRACTION.fullmatch(number)) and ("/" in text or text.startswith("frac(")):
        exact = Fraction(int(parts[1]), int(parts[2]))
        return int(exact) if exact.denominator == 1 else exact
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"\[.*\]|\(.*,.*\)", text, re.DOTALL):
        items = split_items(text[1:-1], keep_gaps)
        if text[0] == "(" and items[1:] == [""]:  # As Python writes a tuple of one; `(,)` has none.
            items = items[:1] if items[0] else []
        values = [parse_value(item, keep_gaps) for item in items]
        return values if text[0] == "[" else tuple(values)
    if text.startswith("{") and text.endswith("}"):
        pairs = [item.partition(":") for item in split_items(text[1:-1], keep_gaps)]
        keys = [parse_value(key) if colon else None for key, colon, _ in pairs]
        if not all(isinstance(key, Hashable) and key is not None and keys.count(key) == 1 for key in keys):
            raise InputError(f"{text!r} should have the form {{name: value, ...}}, with each name once")
        return {key: parse_value(value, keep_gaps) for key, (_, _, value) in zip(keys, pairs, strict=True)}
    if re.fullmatch(r'"[^"\\]*"', text):
        return text[1:-1]
    return None if text in ("", "null", "None") else text


def format_value(value: Any) -> str:
    """The text that `parse_value` reads back as `value`."""
    if isinstance(value, list | tuple):
        parts = ", ".join(map(_format_part, value))
        return f"[{parts}]" if isinstance(value, list) else f"({parts}{',' * (len(value) < 2)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_format_part(k)}: {_format_part(v)}" for k, v in value.items()) + "}"
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _format_part(value: Any) -> str:
    return "null" if value is None else format_value(value)


def as_json(value: Any) -> Any:
    """`value` with text for what JSON lacks: fractions, and keys that are not text."""
    if isinstance(value, dict):
        return {format_value(key): as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(part) for part in value]
    return str(value) if isinstance(value, Fraction) else value


def split_items(text: str, keep_gaps: bool = True) -> list[str]:
    """What lies between commas. A gap is an empty item: closing it would move those that follow."""
    return _split(text, ",") if keep_gaps and text.strip() else split_terms(text, ",")


def split_terms(text: str, separators: str) -> list[str]:
    return [term for term in _split(text, separators) if term]


def _split(text: str, separators: str) -> list[str]:
    """Split at any of `separators` that lies outside brackets and quotes."""
    terms, depth, quoted = [""], 0, False
    for character in text:
        quoted ^= character == '"'
        if not quoted:
            depth += (character in "([{") - (character in ")]}")
        if character in separators and not quoted and depth == 0:
            terms.append("")
        else:
            terms[-1] += character
    return [term.strip() for term in terms]


def parse_facts(text: str) -> list[str]:
    return split_terms(text, " .,;\n")


def inert(text: str) -> str:
    """Text that a spreadsheet shows instead of running it as a formula."""
    return "'" + text if text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text) else text


def revived(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def groups_by_input(kb: KnowledgeBase, length: Length) -> list[tuple[str, ...]]:
    """The groups that each input shows."""
    shown = {group: set(inputs) for group, inputs in kb.shown(length).items()}
    return [
        tuple(group for group in shown if position in shown[group])
        for position in range(kb.layout(length).length)
    ]


class LabelReader:
    """Reads an input's label: a value for each concept that it shows, then its true attributes."""

    def __init__(self, kb: KnowledgeBase, keep_gaps: bool = True) -> None:
        self._attributes, self._keep_gaps = kb.attributes, keep_gaps
        self._by_value = {name: {v: i for i, v in enumerate(values)} for name, values in kb.concepts.items()}
        self._by_text = {
            name: {_composed(format_value(v)): i for i, v in enumerate(values)}
            for name, values in kb.concepts.items()
        }

    def read(self, text: str, groups: Sequence[str], where: str) -> dict[str, Any] | None:
        """Column indices by group; None if `text` is no label for an input that shows `groups`."""
        text, concepts = _composed(text), [group for group in groups if group != ATTRIBUTES]
        is_one_value = concepts == list(groups) and len(groups) == 1
        parts = [text.strip()] if is_one_value else split_items(text, self._keep_gaps)
        values = sum(any(self._index(each, part) is not None for each in concepts) for part in parts)
        if values < len(concepts):
            return None  # Found at once, not after trying every order of the other parts.
        readings = self._readings(concepts, parts)
        if (first := next(readings, None)) is None:
            return None
        label, parts = first
        if any(other != label for other, _ in readings):
            named = ",".join(f"{concept}=..." for concept in concepts)
            raise InputError(f"{where}: the label {text!r} does not say which value is which: write {named}")
        if ATTRIBUTES in groups:
            label[ATTRIBUTES] = np.isin(self._attributes, parts).astype(np.int64)
            parts = [part for part in parts if part not in (*self._attributes, NO_ATTRIBUTES)]
        return None if parts and groups else label

    def require(self, text: str, groups: Sequence[str], where: str) -> dict[str, Any]:
        if (label := self.read(text, groups, where)) is None:
            raise InputError(f"{where}: the label {text!r} should be {self.describe(groups)}")
        return label

    def describe(self, groups: Sequence[str]) -> str:
        wanted = [
            f"any of the attributes ({', '.join(self._attributes)}) or {NO_ATTRIBUTES}"
            if group == ATTRIBUTES
            else f"a {group} ({', '.join(self._by_text[group])})"
            for group in groups
        ]
        return ", a comma, and ".join(wanted)

    def _readings(self, concepts: list[str], parts: list[str]) -> Iterator[tuple[dict[str, Any], list[str]]]:
        """Each way to give every concept one of the parts, with the parts that are left."""
        if not concepts:
            yield {}, parts
            return
        for part in dict.fromkeys(parts):
            if (index := self._index(concepts[0], part)) is not None:
                others = parts.copy()
                others.remove(part)
                for label, left in self._readings(concepts[1:], others):
                    yield {concepts[0]: index} | label, left

    def _index(self, concept: str, text: str) -> int | None:
        if text not in self._by_text[concept]:
            text = re.sub(rf"^{re.escape(concept)}\s*=\s*", "", text)
        if text in self._by_text[concept]:
            return self._by_text[concept][text]
        return None if "[" in text or "{" in text else self._by_value[concept].get(parse_value(text))


def _composed(text: str) -> str:
    """macOS stores the accents in a folder's name as characters of their own."""
    return unicodedata.normalize("NFC", text)


def label_texts(kb: KnowledgeBase, labels: Arrays, lengths: np.ndarray) -> list[list[str]]:
    """Column indices [examples, rows] as a text an input, which `LabelReader` reads; empty if unknown."""
    texts = np.empty(len(lengths), object)
    for structure, members in by_structure(lengths):
        rows = slice(None) if members is None else members
        texts[rows] = np.fromiter(_texts_at(kb, take(labels, rows), structure), object)
    return texts.tolist()


def _texts_at(kb: KnowledgeBase, labels: Arrays, structure: Structure) -> list[list[str]]:
    texts = np.full((len(next(iter(labels.values()))), structure.length), "", object)
    for group, inputs in kb.shown(structure).items():
        indices = labels[group][:, : len(inputs)]
        if group == ATTRIBUTES:
            vectors, which = np.unique(indices.reshape(-1, len(kb.attributes)), axis=0, return_inverse=True)
            names = [attributes_text(kb, vector) if vector.min() >= 0 else "" for vector in vectors]
            indices = which.reshape(indices.shape[:2])
        else:
            prefix = f"{group}=" * _needs_naming(kb, group, structure)
            names = [*(prefix + format_value(value) for value in kb.concepts[group]), ""]
        before, added = texts[:, inputs], np.array(names, object)[indices]
        texts[:, inputs] = before + np.where((before != "") & (added != ""), "," + added, added)
    return texts.tolist()


def _needs_naming(kb: KnowledgeBase, concept: str, structure: Structure) -> bool:
    """Whether an input shows it beside another concept that has one of the same values."""
    shown, values = kb.shown(structure), kb.concepts[concept]
    return any(
        other != concept and set(shown[other]) & set(shown[concept]) and any(each in values for each in its)
        for other, its in kb.concepts.items()
    )


def attributes_text(kb: KnowledgeBase, holds: np.ndarray) -> str:
    return ",".join(compress(kb.attributes, holds)) or NO_ATTRIBUTES
