"""Nothing in a knowledge base can hang or end the process that asks it."""

import signal
import subprocess
import sys

import psutil
import pytest

from abl_logic import AspKB, BudgetError, InputError, KnowledgeError, Limits

HEAD = "concept(v, 0..1). inputs(1).\n"
SILENT_JOIN = "n(1..500). :- n(A), n(B), n(C), n(D), A ^ B ^ C ^ D = -1."


@pytest.mark.parametrize(
    ("rules", "limits", "message"),
    [
        ("n(0). n(X + 1) :- n(X).", Limits(rules=10_000), "limit of 10,000 rules"),
        (SILENT_JOIN, Limits(seconds=1), "grounding passed the limit of 1 s"),
        ("n(0). n(X + 1) :- n(X).", Limits(memory_gb=0.1, rules=10**9), "limit of 0.1 GB"),
    ],
)
def test_a_runaway_is_stopped(rules, limits, message):
    with pytest.raises(BudgetError, match=message):
        AspKB.from_text(HEAD + rules, limits=limits)
    assert AspKB.from_text(HEAD).count() == 2


def test_an_overflow_is_reported_before_the_grounding_ends():
    text = "concept(d, 0..9). inputs(20). result(S) :- S = #sum { D * 10 ** (I \\ 10), I : d(I, D) }."
    with pytest.raises(KnowledgeError, match=r":1: integer overflow.*in parts"):
        AspKB.from_text(text)
    assert AspKB.from_text(HEAD).count() == 2


def test_a_crash_of_the_grounder_is_an_error():
    with pytest.raises(KnowledgeError, match=r"died|overflow|undefined"):
        AspKB.from_text(HEAD + "p((-2147483647 - 1) / -1).")


def test_files_that_kill_a_bare_solver_leave_the_caller_alive(tmp_path):
    prolog = "concept(v, 0). inputs(1).\nlogic_forward(_, 1) :- go.\n"
    files = {
        "accent.lp": HEAD + "p(é).",
        "quote.lp": HEAD + "p(\u201cx\u201d).",
        "endless.lp": HEAD + "n(0). n(X + 1) :- n(X).",
        "halt.pl": prolog + "go.\n:- halt.",
        "loop.pl": prolog + "go :- go.",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    script = """
import sys
from abl_logic import AblError, Limits, load_kb
for name in sys.argv[1:]:
    try:
        load_kb(name, limits=Limits(rules=10_000, budget=1))
    except AblError as error:
        print(str(error).split(": ")[0])
"""
    places = subprocess.check_output([sys.executable, "-c", script, *files], cwd=tmp_path, text=True).split()
    assert places == ["accent.lp:2", "quote.lp:2", "endless.lp", "halt.pl:4", "loop.pl:3"]


def test_limits_are_checked():
    with pytest.raises(InputError, match="seconds must be a positive number"):
        Limits(seconds=0)


@pytest.mark.parametrize("stop", ["kill"] if sys.platform == "win32" else ["interrupt", "kill"])
@pytest.mark.parametrize(
    "work",
    [
        f"AspKB.from_text({HEAD + SILENT_JOIN!r})",
        "load_kb('sudoku', engine='solver').abduce(numpy.random.dirichlet([1] * 9, (4, 81)), budget=600)",
        "load_kb('long_addition.pl', constants={'digits': 30}, limits=Limits(rules=1))"
        ".count([0] + [9] * 30, budget=600)",
    ],
    ids=["grounding", "solving", "prolog"],
)
def test_stopping_the_caller_stops_its_children(work, stop):
    script = f"""
import numpy, signal
from abl_logic import AspKB, Limits, load_kb
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    {work}
except KeyboardInterrupt:
    print(load_kb('addition', engine='solver').consistent([2, 3], 5))
"""
    with psutil.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as caller:
        while not any(child.cpu_times().user > 0.5 for child in caller.children(recursive=True)):
            with pytest.raises(psutil.TimeoutExpired):
                caller.wait(0.1)
        children = caller.children()
        caller.kill() if stop == "kill" else caller.send_signal(signal.SIGINT)
        assert caller.communicate(timeout=60)[0] == (b"True\n" if stop == "interrupt" else b"")
    _, alive = psutil.wait_procs(children, timeout=3)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_importing_the_package_loads_neither_torch_nor_a_solver():
    script = "import sys, abl_logic; print({'torch', 'pyswip', 'clingo', 'numba'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
