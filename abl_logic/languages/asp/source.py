"""The text of an ASP program and of the files that it includes, checked before clingo sees it."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from abl_logic.errors import KnowledgeError

LARGEST_INTEGER = 2**31 - 1
IN_PARTS = "clingo's integers have 32 bits, so give a larger number in parts, such as result(Place, Digit)"

STRING = r'"(?:[^\\"\n]|\\["\\n])*"'
_NOT_CODE = re.compile(rf"%\*|%[^\n]*|{STRING}")
_IN_BLOCK_COMMENT = re.compile(r"%\*|\*%|%[^\n]*")
_INCLUDE = re.compile(r'#include\s*("\s*")\s*\.')
_NUMBER = re.compile(r"(?<![\w'])(?:0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+|[1-9]\d{9,})")
_REFUSED = {
    r"#script": "#script is refused: a knowledge base is rules only",
    r"#theory": "#theory is not supported",
    r"#include": 'only #include "file". is supported',
    r"@\s*_*[a-z][\w']*\s*\(": "external functions (@name) are not supported",
    # clingo ends the process when it reports such a character.
    r"[^\t\n -~]": "the character {text!r} may stand only inside a string or a comment",
}
_SLIPS = {
    r"\bis\b": "write = in place of is",
    r"\bmod\b": "write \\ in place of mod",
    r"\d\.\d+\s*[,;)]": "there are no decimals: write 0.3 as frac(3, 10)",
    r"\\\+": "write not in place of \\+",
    r"^\s*(#(\s|$)|//)": "a comment starts with %",
    r"\[.*\]\s*\)": "there are no lists: write (a; b; c) for each of several values, or 0..9",
}


def read_program(path: Path, encoding: str = "utf-8-sig") -> str:
    """The text of a knowledge base in any language."""
    try:
        return path.read_text(encoding=encoding)
    except OSError as error:
        raise KnowledgeError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise KnowledgeError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from None


@dataclass
class Source:
    """Files are numbered as if they stood one after another, so that a line number alone names a place."""

    path: Path
    texts: dict[Path, str] = field(default_factory=dict)
    programs: list[str] = field(default_factory=list)  # what clingo parses: the texts without their #includes
    code: str = ""  # all of them, with comments and the insides of strings blanked
    _lines_before: list[int] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path, text: str | None = None) -> "Source":
        source = cls(path)
        source._add(path, read_program(path) if text is None else text)
        return source

    def renaming(self, predicate: str, name: str) -> "Source":
        """With that name for a predicate that has arguments."""
        pattern, programs = re.compile(rf"(?<![\w']){predicate}(?=\s*[(/])"), []
        for program in self.programs:
            for match in reversed(list(pattern.finditer(blanked(program)))):
                program = program[: match.start()] + name + program[match.end() :]
            programs.append(program)
        return replace(self, programs=programs, code=pattern.sub(name, self.code))

    def extended(self, rules: str) -> "Source":
        """With rules of our own after the files."""
        code = self.code + blanked(rules)
        return replace(self, programs=[*self.programs, "\n" * self.code.count("\n") + rules], code=code)

    def where(self, line: int) -> str:
        at = bisect_left(self._lines_before, line) - 1
        if at < 0 or line > self.code.count("\n") + 1:
            return str(self.path)
        path, text = list(self.texts.items())[at]
        last = text.rstrip().count("\n") + 1  # clingo puts an unexpected end of file on the line after.
        return f"{path}:{min(line - self._lines_before[at], last)}"

    def hint(self, line: int) -> str:
        """For a syntax error on that line: what is likely to have been meant."""
        *before, code = self.code.split("\n")[:line]
        previous = next((each.rstrip() for each in reversed(before) if each.strip()), ".")
        for pattern, advice in _SLIPS.items():
            if re.search(pattern, code):
                return f" ({advice})"
        if not code.strip() or previous[-1] not in ".,;-]{:":
            return " (is a full stop missing before this? And % starts a comment: the remainder is \\)"
        return ""

    def _add(self, path: Path, text: str) -> None:
        def where(match: re.Match[str]) -> str:
            return f"{path}:{text.count(chr(10), 0, match.start()) + 1}"

        self.texts[path] = text
        program = text
        code = blanked(text)
        includes = list(_INCLUDE.finditer(code))
        for match in includes:
            code, program = (_blank(part, *match.span()) for part in (code, program))
        for pattern, complaint in _REFUSED.items():
            if refused := re.search(pattern, code):
                raise KnowledgeError(f"{where(refused)}: {complaint.format(text=refused[0])}")
        for match in _NUMBER.finditer(code):
            if len(match[0]) > 64 or int(match[0], 0) > LARGEST_INTEGER:
                raise KnowledgeError(f"{where(match)}: {match[0][:64]} overflows: {IN_PARTS}")
        if nul := re.search("\0", text):
            raise KnowledgeError(f"{where(nul)}: the file holds a NUL character")
        self._lines_before.append(self.code.count("\n"))
        self.programs.append("\n" * self._lines_before[-1] + program)
        self.code += code + "\n\n"
        for match in includes:
            included = path.parent / text[slice(*match.span(1))][1:-1]
            if not included.is_file():
                raise KnowledgeError(f"{where(match)}: the included file {included} does not exist")
            if included.resolve() not in {known.resolve() for known in self.texts}:
                self._add(included, read_program(included))


def _blank(text: str, start: int, end: int) -> str:
    return text[:start] + re.sub(r"[^\n]", " ", text[start:end]) + text[end:]


def blanked(text: str, *, strings: bool = True) -> str:
    """With spaces in place of its comments, and of the insides of its `strings`."""
    return "".join(blank_comments_and_strings(text, strings))


def blank_comments_and_strings(text: str, strings: bool = True) -> Iterator[str]:
    at = 0
    while match := _NOT_CODE.search(text, at):
        yield text[at : match.start()]
        at, depth = match.end(), int(match[0] == "%*")
        while depth:  # Block comments nest.
            inner = _IN_BLOCK_COMMENT.search(text, at)
            at, depth = (
                (inner.end(), depth + {"%*": 1, "*%": -1}.get(inner[0], 0)) if inner else (len(text), 0)
            )
        hidden = text[match.start() : at]
        quotes = int(hidden.startswith('"'))
        yield _blank(hidden, quotes, len(hidden) - quotes) if strings or not quotes else hidden
    yield text[at:]
