"""For the API reference: a docstring's lines of the form `name: meaning` become a list."""

import re
from typing import Any

import griffe

NAMED = re.compile(r"^([a-z_][\w.]*(?:, [\w.]+)*): ", re.MULTILINE)


class NamedLines(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = "\n\n".join(map(_listed, obj.docstring.value.split("\n\n")))


def _listed(paragraph: str) -> str:
    return NAMED.sub(r"- `\1`: ", paragraph) if NAMED.match(paragraph) else paragraph
