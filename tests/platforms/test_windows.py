"""What Windows does differently, imposed on whatever system this is."""

import os
import runpy
import subprocess
import sys
import threading
import time
from pathlib import Path
from unittest.mock import patch

import click
import pytest

from abl_logic import BudgetError, KnowledgeError, Limits, files
from abl_logic.cli import main
from abl_logic.engines.worker import Worker

SMALL_STACKS = """
import threading
def stack_size(size=0, set_size=threading.stack_size):
    if size >= 256 << 20:
        raise ValueError("size not valid")
    return set_size(size)
threading.stack_size = stack_size
"""


class Service:
    def stack(self):
        return threading.stack_size.__module__

    def hoard(self):
        self.hoarded = b"x" * (300 << 20)
        time.sleep(30)

    def end(self, _=None):
        os._exit(3)


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])


def test_a_solver_starts_with_a_stack_that_windows_allows(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SMALL_STACKS)
    monkeypatch.syspath_prepend(tmp_path)
    assert Worker(Service, "kb", Limits()).call("stack", doing="starting") == "sitecustomize"


def test_a_path_object_in_sys_path_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [tmp_path, *sys.path])
    assert Worker(list, "kb", Limits()).call("copy", doing="starting") == []


def test_memory_is_capped_where_python_is_only_a_launcher(monkeypatch):
    launcher = [sys.executable, "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"]
    start = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda command, **options: start(launcher + command, **options))
    with pytest.raises(BudgetError, match="GB of memory"):
        Worker(Service, "kb", Limits(memory_gb=0.25)).call("hoard", doing="grounding")


def test_a_dead_solvers_pipe_may_raise_any_os_error():
    worker = Worker(Service, "kb", Limits())
    worker.send("end")
    with patch.object(worker._process.popen, "stdin") as pipe:
        pipe.write.side_effect = OSError(22, "Invalid argument")
        worker._process.send(None, "end", ())
    with pytest.raises(KnowledgeError, match="died with status 3"):
        worker.receive("solving")


@pytest.mark.parametrize(("refusals", "kept"), [(2, "new"), (99, "old")])
def test_a_file_that_is_open_elsewhere_is_replaced_when_it_is_free(refusals, kept, tmp_path, monkeypatch):
    with patch.object(sys, "platform", "win32"):
        replacing = runpy.run_path(files.__file__)["replacing"]
    (path := tmp_path / "checkpoint").write_text("old")
    tries, replace = iter(range(100)), Path.replace

    def refusing(source, target):
        if next(tries) < refusals:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    try:
        with replacing(path) as scratch:
            scratch.write_text("new")
    except PermissionError:
        assert kept == "old"
    assert [each.read_text() for each in tmp_path.iterdir()] == [kept]


def test_piped_output_is_utf_8_whatever_the_code_page(tmp_path):
    (tmp_path / "kb.lp").write_text('concept(c, ("λ"; "é")). inputs(1). result(C) :- c(0, C).', "utf-8")
    command = [sys.executable, "-m", "abl_logic.cli", "explain", tmp_path / "kb.lp", "--labels", "λ"]
    assert "λ" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode()


def test_arguments_are_not_read_as_patterns_of_file_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x").touch()
    monkeypatch.setattr(sys, "argv", ["abl-logic", "?"])
    with patch.object(click.core, "os", wraps=os, environ=os.environ) as system, pytest.raises(SystemExit):
        system.name = "nt"
        main()
    assert "No such command '?'" in capsys.readouterr().err
