"""What knowledge bases leave running, and forking beside them."""

import subprocess
import sys

import psutil
import pytest

from abl_logic import AspKB
from abl_logic.engines.worker import cores

SUM = "concept(d, 0..1). inputs(1..6). result(S) :- S = #sum { V, I : d(I, V) }."
SUM_IN_PROLOG = (
    "concept(d, 0). concept(d, 1). inputs(N) :- between(1, 6, N). logic_forward(L, S) :- sum_list(L, S)."
)


def children():
    return set(psutil.Process().children())


def best(kb, length):
    return [answer.labels[0] for answer in kb.abduce([[[0.5, 0.5]] * length] * 2, [0, length])]


def test_compiling_leaves_no_threads():
    def compile_one(most):
        assert AspKB.from_text(f"concept(d, 0..{most}). inputs(1). result(A + 14) :- d(0, A).").count(14) == 1
        return max(child.num_threads() for child in children())

    before = compile_one(1)
    assert min([compile_one(most) for most in range(2, 14)][-3:]) <= before + 2


@pytest.mark.parametrize("language", ["asp", "prolog"])
def test_all_lengths_share_their_processes(language, prolog):
    kb = (
        AspKB.from_text(SUM, engine="solver") if language == "asp" else prolog(SUM_IN_PROLOG, engine="solver")
    )
    before = children()
    for length in [*kb.lengths, 2, 1]:
        assert best(kb, length) == [[0] * length, [1] * length]
    assert len(children() - before) <= cores() + 1


def test_only_the_knowledge_bases_used_last_keep_their_processes():
    before = children()
    kbs = [AspKB.from_text(SUM, engine="solver") for _ in range(7)]
    for kb in [*kbs, kbs[0]]:
        assert best(kb, 2) == [[0, 0], [1, 1]]
    assert len(children() - before) <= 5 * min(2, cores()) + 1


FORKING = """
import os, signal, sys, threading, time
import numpy as np
from abl_logic import AspKB, KBBase, load_kb
from numba.core.compiler_lock import global_compiler_lock

signal.alarm(200)
solver, inside = load_kb("addition", engine="solver"), threading.Event()
probs = np.full((16, 2, 10), 0.1)

def searching():
    sudoku = load_kb("sudoku", engine="solver")
    threading.Timer(0.5, inside.set).start()
    sudoku.abduce(np.random.default_rng(0).dirichlet([1] * 9, (1, 81)), budget=600)

def preparing():
    class Stuck(KBBase):
        def logic_forward(self, labels):
            inside.set()
            threading.Event().wait()
    Stuck([0, 1], lengths=[1]).count(0)

def compiling():
    kb = load_kb("addition")
    with global_compiler_lock:
        inside.set()
        time.sleep(0.5)

solver.count(3)
threading.Thread(target=globals()[sys.argv[1]], daemon=True).start()
inside.wait()
if not (copy := os.fork()):
    signal.alarm(90)
    print(solver.count(4), load_kb("addition").abduce(probs, [18] * 16)[0].labels, flush=True)
    sys.exit()
print(os.waitpid(copy, 0)[1], flush=True)
os._exit(0)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
@pytest.mark.parametrize("work", ["searching", "preparing", "compiling"])
def test_a_fork_during_another_threads_query_can_query(work):
    assert subprocess.check_output([sys.executable, "-c", FORKING, work], text=True) == "5 [[9, 9]]\n0\n"
