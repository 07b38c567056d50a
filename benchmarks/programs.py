"""Loss and gradient on CLUTRR's graphs, each its own program, beside clingo, Dolphin and DeepProbLog."""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import psutil
import torch

from abl_logic import AspKB, load_kb
from benchmarks.common import ROOT, print_table
from benchmarks.programs_peers import Story, deepproblog, dolphin, dolphin_by_length

BATCH = 64
TEXT = (ROOT / "kb" / "kinship.lp").read_text()
# Any way will do that keeps the order of the story, so the proofs of an answer overlap.
EVERY_WAY = f"""{TEXT[: TEXT.index("% A story may lead")]}
kin(A, self, -1) :- asked(A, _).
kin(B, K, I) :- kin(A, K1, J), J < I, mentions(I, A, B), relation(I, R), word(R, K2, _), then(K1, K2, K).
named(K, I) :- asked(_, B), kin(B, K, I).  named(spouse, I) :- named(self, I).
result(R) :- named(K, I), relation(I, Last), word(Last, _, G), word(R, K, G).
"""

GRAPHS = """
concept(open, 0..1).  inputs(10).  #defined link/3.  #defined asked/2.
reached(A) :- asked(A, _).
reached(B) :- reached(A), link(I, A, B), open(I, 1).
result(yes) :- reached(B), asked(_, B).  result(no) :- not result(yes).
"""
# clingo is quicker in a process of its own.
GROUND = """
import clingo, json, sys, time
texts, start = json.load(sys.stdin), time.process_time()
for text in texts:
    control = clingo.Control()
    control.add(text)
    control.ground()
print(1e3 * (time.process_time() - start) / len(texts))
"""

LogProb = Callable[[list[Story], Any], torch.Tensor]
Clock = Callable[[Callable[[], object]], float]


def cpu_seconds(work: Callable[[], object]) -> float:
    """Of this process and all its children, so more cores do not flatter us."""

    def used() -> float:
        ended = sum(psutil.Process().cpu_times()[2:4])
        return (
            time.process_time()
            + ended
            + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())
        )

    start = used()
    work()
    return used() - start


def ours(kb: AspKB) -> LogProb:
    return lambda stories, probs: kb.log_prob(
        probs, [each.target for each in stories], facts=[each.facts for each in stories]
    )


def wall_seconds(work: Callable[[], object]) -> float:
    return timeit.timeit(work, number=1)


def batches_of(stories: list[Story]) -> list[tuple[list[Story], torch.Tensor]]:
    """Stories of one length, with one tensor for what a network gave."""
    groups = [list(group) for _, group in groupby(sorted(stories, key=len), len)]
    batches = [group[start : start + BATCH] for group in groups for start in range(0, len(group), BATCH)]
    return [(batch, torch.stack([each.probs for each in batch]).requires_grad_()) for batch in batches]


def pass_over(log_prob: LogProb, stories: list[Story], times: int = 1, clock: Clock = cpu_seconds) -> float:
    """Milliseconds a story."""
    batches = batches_of(stories) * times

    def work() -> None:
        for batch, probs in batches:
            torch.autograd.grad(-log_prob(batch, probs).clamp(min=-99).mean(), probs)

    return 1e3 * clock(work) / len(stories) / times


def graphs(count: int) -> Iterator[Story]:
    """Ten links among six nodes, each open or not, with a way from the first node to the last."""
    chance = random.Random(0)
    for _ in range(count):
        links = [(at, at + 1) for at in range(5)] + [chance.sample(range(6), 2) for _ in range(5)]
        facts = [*(f"link({at},n{a},n{b})" for at, (a, b) in enumerate(links)), "asked(n0,n5)"]
        yield Story([], [], "yes", facts, torch.rand(10, 2).softmax(1), [])


def against_clingo(name: str, text: str, stories: list[Story]) -> list[object]:
    """Over programs that differ in more than names, without the first few, which start the processes."""
    with tempfile.TemporaryDirectory() as os.environ["ABL_LOGIC_CACHE"]:
        kb = AspKB.from_text(text)
        kb.prepare()
        distinct = list({kb.programs.reader.canonical(each.facts).atoms: each for each in stories}.values())
        pass_over(ours(kb), distinct[:16])
        timed = distinct[16:]
        new, known = (pass_over(ours(kb), timed, times) for times in (1, 30))
    labels = "{{ {0}(I, V) : concept({0}, V) }} = 1 :- input(I).".format(*kb.concepts)
    texts = [f"{text} {labels} input(0..{len(each) - 1}). {'. '.join(each.facts)}." for each in timed]
    plain = float(subprocess.check_output([sys.executable, "-c", GROUND], input=json.dumps(texts), text=True))
    return [name, len(timed), plain, new, new / plain, known, new / known, plain / known]


def against_peers(
    name: str, stories: list[Story], systems: dict[str, Any], fewer: int, clock: Clock
) -> Iterator[list[object]]:
    """Our first pass has an empty cache, and includes loading the file."""
    with tempfile.TemporaryDirectory() as os.environ["ABL_LOGIC_CACHE"]:
        made: list[LogProb] = []
        first = 1e3 * clock(lambda: made.append(ours(AspKB.from_text(TEXT)))) / len(stories)
        first, later = first + pass_over(made[0], stories, 1, clock), pass_over(made[0], stories, 10, clock)
        yield [name, "abl_logic", first, later, "", ""]
        for system, make in systems.items():
            theirs, some = make(TEXT), stories[:: fewer if make is deepproblog else 1]
            compiling, known = (pass_over(theirs, some, 1, clock) for _ in range(2))
            # What a sample took to compile is spread over all stories, as if the others needed no more.
            whole = known + (compiling - known) * len(some) / len(stories)
            batch = batches_of(some)[-1]
            torch.testing.assert_close(theirs(*batch), made[0](*batch), atol=1e-3, rtol=0)
            yield [name, system, whole, known, whole / first, known / later]


def errors(stories: list[Story]) -> list[list[object]]:
    """DeepProbLog is exact, and is the reference."""
    some = [each.with_every_way() for each in stories if len(each.probs) <= 6]
    some = [each for each in some if len(each.ways) > 1 and max(map(len, each.ways)) <= 4][:12]
    probs = [each.probs for each in some]
    exact = deepproblog(TEXT)(some, probs)
    systems = {"abl_logic": ours(AspKB.from_text(EVERY_WAY)), "Dolphin": dolphin(TEXT)}
    return [
        [name, len(some), f"{(each(some, probs) - exact).expm1().abs().max():.1e}"]
        for name, each in systems.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clutrr", type=Path, help="a folder with train.jsonl.gz and test.jsonl.gz")
    parser.add_argument(
        "peers", type=Path, nargs="*", help="a checkout of Dolphin, and where deepproblog is installed"
    )
    parser.add_argument("--fewer", type=int, default=100, help="DeepProbLog is timed on one story in so many")
    parser.add_argument(
        "--cpu", action="store_true", help="compare with the peers by CPU time, not by the clock"
    )
    arguments = parser.parse_args()
    clock = cpu_seconds if arguments.cpu else wall_seconds
    sys.path += map(str, arguments.peers)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    columns = load_kb("kinship").concepts["relation"]
    train, test = (
        [Story.of(json.loads(line), columns) for line in gzip.open(arguments.clutrr / f"{split}.jsonl.gz")]  # noqa: SIM115
        for split in ("train", "test")
    )
    pass_over(ours(AspKB.from_text(TEXT)), train[:2])  # Numba loads or compiles.
    print_table(
        [
            "Programs",
            "Number",
            "clingo, ms",
            "New, ms",
            "New / clingo",
            "Known, ms",
            "New / known",
            "clingo / known",
        ],
        [against_clingo("kinship", TEXT, test), against_clingo("graphs", GRAPHS, list(graphs(1040)))],
    )
    if arguments.peers:
        dolphins = {"Dolphin": dolphin, "Dolphin, batched by hand": dolphin_by_length}
        rows = chain(  # DeepProbLog takes seconds to compile a way of five links, and far longer for six.
            against_peers("training", train, dolphins | {"DeepProbLog": deepproblog}, arguments.fewer, clock),
            against_peers("test", test, dolphins, 1, clock),
        )
        print_table(
            ["Stories", "System", "First pass, ms", "Later, ms", "First, ratio", "Later, ratio"], rows
        )
        print_table(["Every way", "Stories", "Largest relative error"], errors(test))


if __name__ == "__main__":
    main()
