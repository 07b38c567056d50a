"""The text of a Prolog file."""

import re
from pathlib import Path

from abl_logic.errors import MissingFileError
from abl_logic.languages.asp.source import read_program

CLAUSE = re.compile(r"(?:%[^\n]*|0'.|'[^'\n]*'|\"[^\"\n]*\"|=\.\.|[^.]|\.(?=[^\s%]))*+\.?")
_LATIN_1 = r"(?im)^([ \t]*:-\s*encoding\(\s*)'?(?:iso_latin_1|iso-8859-1|octet)'?"


def read_prolog(path: Path) -> str:
    """UTF-8, unless the file declares Latin-1. It is then made to declare UTF-8, as it will be handed on."""
    if not path.exists():
        raise MissingFileError(f"{path}: No such file or directory")
    if re.search(_LATIN_1, text := read_program(path, "latin-1")):
        return re.sub(_LATIN_1, r"\1utf8", text)
    return read_program(path)
