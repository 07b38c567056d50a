"""Starting SWI-Prolog in a child process, the same way whoever runs it."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from abl_logic.errors import SetupError
from abl_logic.languages.prolog.terms import term

# Where Prolog looks for an init.pl, packs and personal libraries. pyswip lets us pass no option against them.
_PERSONAL = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CONFIG_DIRS", "XDG_DATA_DIRS")

_ADAPTER = Path(__file__).with_name("adapter.pl")


def start_prolog(name: Path, adapter: Path = _ADAPTER) -> Callable[..., Any]:
    """pyswip's `query`, with the adapter loaded."""
    if sys.platform == "linux":  # Under another locale Prolog cannot name every file.
        os.environ["LC_ALL"] = "C.UTF-8"
    before = {key: os.environ[key] for key in _PERSONAL if key in os.environ}
    os.environ.update(dict.fromkeys(_PERSONAL, os.devnull))
    try:
        from pyswip import Prolog
    except Exception as error:  # pyswip's own error for this is no ImportError.
        raise SetupError(
            f"{name} needs SWI-Prolog: `apt install swi-prolog-nox`, `brew install swi-prolog` or "
            "`conda install -c conda-forge swi-prolog`"
        ) from error
    list(Prolog.query("forall(retract(user:file_search_path(app_config, _)), true)"))
    for key in _PERSONAL:
        del os.environ[key]
    os.environ.update(before)
    list(Prolog.query(f"use_module({term(str(adapter))}, [])"))
    return Prolog.query
