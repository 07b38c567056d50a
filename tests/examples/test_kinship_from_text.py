import gzip
import json

import numpy as np
import pytest

from abl_logic import load_kb
from examples import kinship
from tests.samples import write_encoder

WORDS = {"parent": ("father", "mother"), "child": ("son", "daughter"), "sibling": ("brother", "sister")}
NAMES = ["Al", "Bo", "Cy", "Di", "Ed", "Flo"]


def test_people_are_linked_across_sentences_and_missing_stops():
    story = (
        "[Di] and [Ed] are twins, and so [Al] has a son [Bo]. It rained. "
        "[Bo] has a sister. Her name is [Cy]. [Cy] met her aunt [Di] [Flo]'s father is [Ed]."
    )
    found = kinship.links({"story": story, "query": ["Al", "Flo"]})
    assert [a for _, a, _ in found] == NAMES[:5]
    assert found[1][0] == "[Bo] has a sister. Her name is [Cy]."


@pytest.mark.parametrize(
    ("chain", "answer"),
    [
        ("father sister son mother", "aunt"),  # by way of a cousin
        ("sister husband wife", "sister"),
        ("grandson daughter brother father mother", "daughter"),
    ],
)
def test_a_chain_may_pass_through_relatives_with_no_name(chain, answer):
    kb, words = load_kb("kinship"), chain.split()
    assert kb.deduce(words, facts=kinship.facts_of(words)) == answer


def stories(count, hops, random):
    """One step up or down and the rest among siblings, told in any order."""
    for _ in range(count):
        names, kinds = random.permutation(NAMES)[: hops + 1].tolist(), ["sibling"] * hops
        kind = str(random.choice(list(WORDS)))
        kinds[-1 if kind == "parent" else 0] = kind
        sexes = random.integers(2, size=hops)
        told = [f"[{names[at]}] met {WORDS[kinds[at]][sexes[at]]} [{names[at + 1]}]." for at in range(hops)]
        story, target = " ".join(random.permutation(told)), WORDS[kind][sexes[-1]]
        yield {"story": story, "query": [names[0], names[-1]], "target": target, "hops": hops}


def test_short_stories_teach_long_ones_but_only_with_the_rules(tmp_path):
    random = np.random.default_rng(0)
    write_encoder(
        tmp_path / "tiny", [word for pair in WORDS.values() for word in pair], initializer_range=0.15
    )
    for split, made in ("train", stories(400, 2, random)), ("test", stories(50, 5, random)):
        (tmp_path / f"{split}.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, made)).encode()))
    line = ["--data", str(tmp_path), "--encoder", str(tmp_path / "tiny"), "--epochs", "5"]
    assert kinship.main(line) > 0.9 > 0.7 > kinship.main([*line, "--no-rules"])
