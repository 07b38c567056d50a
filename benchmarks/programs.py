"""Loss and gradient on CLUTRR's graphs, each its own program, beside clingo's grounding, Dolphin and DeepProbLog."""

import argparse
import gzip
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import clingo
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

LogProb = Callable[[list[Story], list[torch.Tensor]], torch.Tensor]


def cpu_seconds(work: Callable[[], object]) -> float:
    """Of this process and all its children, so more cores do not flatter us."""

    def used() -> float:
        return sum(sum(each.cpu_times()[:4]) for each in (psutil.Process(), *psutil.Process().children()))

    start = used()
    work()
    return used() - start


def ours(kb: AspKB) -> LogProb:
    return lambda stories, probs: kb.log_prob(
        probs, [each.target for each in stories], facts=[each.facts for each in stories]
    )


def pass_over(log_prob: LogProb, stories: list[Story], times: int = 1) -> float:
    """Milliseconds a story. Each batch has a story's rows as one leaf, for every system."""
    batches = [stories[start : start + BATCH] for start in range(0, len(stories), BATCH)]

    def work() -> None:
        for batch in batches * times:
            probs = [each.probs for each in batch]
            torch.autograd.grad(-log_prob(batch, probs).clamp(min=-99).mean(), probs, allow_unused=True)

    return 1e3 * cpu_seconds(work) / len(stories) / times


def grounding(stories: list[Story]) -> None:
    for story in stories:
        control = clingo.Control()
        labels = (
            f"input(0..{len(story.probs) - 1}). {{ relation(I, R) : concept(relation, R) }} = 1 :- input(I)."
        )
        control.add(TEXT + labels + "".join(f"{fact}." for fact in story.facts))
        control.ground()


def against_clingo(stories: list[Story]) -> list[object]:
    """Over stories that all differ in shape, once the processes have started."""
    with tempfile.TemporaryDirectory() as os.environ["ABL_LOGIC_CACHE"]:
        kb = AspKB.from_text(TEXT)
        kb.prepare()
        distinct = list({kb.programs.reader.canonical(each.facts).atoms: each for each in stories}.values())
        pass_over(ours(kb), distinct[: BATCH // 8])
        new, known = (pass_over(ours(kb), distinct[BATCH // 8 :], times) for times in (1, 50))
    plain = 1e3 * cpu_seconds(lambda: grounding(distinct)) / len(distinct)
    return [len(distinct) - BATCH // 8, plain, new, new / plain, known, f"1/{new / known:.0f}"]


def against_peers(name: str, stories: list[Story], fewer: int) -> list[list[object]]:
    rows: list[list[object]] = []
    with tempfile.TemporaryDirectory() as os.environ["ABL_LOGIC_CACHE"]:
        kbs: list[AspKB] = []
        first = 1e3 * cpu_seconds(lambda: kbs.append(AspKB.from_text(TEXT))) / len(stories)
        first, later = first + pass_over(ours(kbs[0]), stories), pass_over(ours(kbs[0]), stories, 5)
        rows.append([name, "abl_logic", first, later, "", ""])
        for system, make in (
            ("Dolphin", dolphin),
            ("Dolphin, batched", dolphin_by_length),
            ("DeepProbLog", deepproblog),
        ):
            theirs, some = make(TEXT), stories[::fewer]
            compiling, known = pass_over(theirs, some), pass_over(theirs, some)
            # What the sample took to compile is spread over all stories, as if the others needed no more.
            whole = known + max(0, compiling - known) * len(some) / len(stories)
            rows.append([name, system, whole, known, whole / first, known / later])
            probs = [each.probs for each in some[:BATCH]]
            torch.testing.assert_close(
                theirs(some[:BATCH], probs), ours(kbs[0])(some[:BATCH], probs), atol=1e-3, rtol=0
            )
    return rows


def errors(stories: list[Story]) -> list[list[object]]:
    """DeepProbLog is exact, and is the reference."""
    some = [each.with_every_way() for each in stories if len(each.probs) <= 5]
    some = [each for each in some if len(each.ways) > 1][:20]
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
    parser.add_argument("--fewer", type=int, default=8, help="the peers are timed on one story in so many")
    arguments = parser.parse_args()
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
        ["Programs", "clingo grounds, ms", "New, ms", "Ratio", "Known, ms", "Of new"], [against_clingo(test)]
    )
    if arguments.peers:
        rows = against_peers("training", train, arguments.fewer) + against_peers(
            "test", test, arguments.fewer
        )
        print_table(
            ["Stories", "System", "First pass, ms a story", "Later", "First, ratio", "Later, ratio"], rows
        )
        print_table(["Every way", "Stories", "Largest relative error"], errors(test))


if __name__ == "__main__":
    main()
