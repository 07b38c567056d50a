"""CLUTRR: learn to read family relations from the answers to short stories, then answer long ones.

python examples/kinship.py --data clutrr
python examples/kinship.py --data clutrr --no-rules

The folder holds train.jsonl.gz and test.jsonl.gz. Only a story's `story`, `query`, `target` and `hops` are
read. It needs the extra `models`, and downloads the encoder once.

The stories are split 089907f8 of Sinha et al. (2019), as lines such as {"story": "[Al] has a son, [Bo]. ...",
"query": ["Al", "Cy"], "target": "niece", "hops": 2}. The script, not the network, finds which passages link
the two people. Some answers cannot be deduced: CLUTRR calls a spouse's child's grandfather now a father, now
a father-in-law.
"""

import argparse
import gzip
import json
import random
import re
import sys
from itertools import cycle, pairwise, permutations, product
from pathlib import Path

import numpy as np
import torch
from torch import nn
from transformers import AutoModel, AutoTokenizer

from abl_logic import ABLModel, BasicNN, ListData, load_kb, make_bridge
from abl_logic.learning.networks import has_fast_bfloat16

NAME = re.compile(r"\[(\w+)\]")
PAIRS = """father/mother son/daughter brother/sister husband/wife grandfather/grandmother uncle/aunt
nephew/niece grandson/granddaughter father-in-law/mother-in-law son-in-law/daughter-in-law"""
ALIASES = "Alex Sam Jordan Taylor Casey Jamie Morgan Robin Riley Drew Lee Pat"
STORIES_A_STEP, PASSAGES_AT_ONCE = 16, 16


def passages(story):
    """For each two people who are named together, the text that does so, and how far apart they stand."""
    sentences = [each for each in re.split(r"(?<=[.!?])\s+|(?<=\]) (?=\[)", story) if NAME.search(each)]
    named, texts, reach = [sorted(set(NAME.findall(each))) for each in sentences], {}, {}
    for sentence, names in zip(sentences, named, strict=True):
        for pair in permutations(names, 2):
            texts[pair], reach[pair] = f"{texts.get(pair, '')} {sentence}".strip(), 0
    for both, (before, after) in zip(pairwise(sentences), pairwise(named), strict=True):
        if 1 in (len(before), len(after)):  # As in "[Ann] has a son. His name is [Bob]."
            for a, b in [*product(before, after), *product(after, before)]:
                if a != b and (names := len(before + after)) < reach.get((a, b), np.inf):
                    texts[a, b], reach[a, b] = " ".join(both), names
    for (a, b), text in texts.items():
        reach[a, b] += min(abs(i - j) for i, j in product(places(text, a), places(text, b))) / len(story)
    return texts, reach


def places(text, name):
    return [found.start(1) for found in NAME.finditer(text) if found[1] == name]


def links(story):
    """(passage, a, b) along the way through the most people, and of those the one with the closest names."""
    (texts, reach), (first, last) = passages(story["story"]), story["query"]
    ways = [[first]]
    for way in ways:
        ways += [[*way, b] for a, b in texts if a == way[-1] != last and b not in way]
    whole = [list(pairwise(way)) for way in ways if way[-1] == last]
    best = min(whole, key=lambda way: (-len(way), sum(map(reach.get, way))), default=[])
    return [(texts[pair], *pair) for pair in best] or [(story["story"], first, last)]


def disguised(text):
    """The text with other names, and who is who. With the real ones, a network learns names, not words."""
    aliases = random.Random(text).sample(ALIASES.split(), len(ALIASES.split()))
    alias = dict(zip(sorted(set(NAME.findall(text))), cycle(aliases)))
    return NAME.sub(lambda found: f"[{alias[found[1]]}]", text), alias


def facts_of(inputs):
    return [f"asked(0,{len(inputs)})", *(f"mentions({at},{at},{at + 1})" for at in range(len(inputs)))]


class Reader(nn.Module):
    """Says what `b` is to `a`, from the encoder's states at their names. Its lower half stays as it is."""

    def __init__(self, encoder, relations):
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(encoder)
        self.encoder = AutoModel.from_pretrained(
            encoder, attn_implementation="eager", hidden_dropout_prob=0, attention_probs_dropout_prob=0
        ).train()
        layers, width = self.encoder.encoder.layer, 2 * self.encoder.config.hidden_size
        nn.ModuleList([self.encoder.embeddings, *layers[: len(layers) // 2]]).requires_grad_(False)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 256), nn.GELU(), nn.Linear(256, 12))
        self.by_name = nn.Sequential(nn.LayerNorm(width // 2), nn.Linear(width // 2, 2))
        # A word's logit is that of its kind plus that of its gender.
        pairs = [pair.split("/") for pair in PAIRS.split()]
        parts = {word: [at, 10 + sex] for at, pair in enumerate(pairs) for sex, word in enumerate(pair)}
        self.parts = torch.tensor([parts[word] for word in relations])

    def forward(self, texts, firsts, seconds):
        distinct, read = sorted(dict.fromkeys(texts), key=len), {}
        for start in range(0, len(distinct), PASSAGES_AT_ONCE):
            some = distinct[start : start + PASSAGES_AT_ONCE]
            told, aliases = zip(*map(disguised, some), strict=True)
            tokens = self.tokenizer([NAME.sub(r" \1 ", t) for t in told], padding=True, return_tensors="pt")
            with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bfloat16(torch.device("cpu"))):
                states = self.encoder(**tokens).last_hidden_state.float()
            read.update(zip(some, zip(told, aliases, tokens.encodings, states, strict=True), strict=True))

        def person(text, name):
            told, alias, tokens, states = read[text]
            return states[[tokens.char_to_token(at) for at in places(told, alias.get(name))] or [0]].mean(0)

        people = [torch.stack(list(map(person, texts, names))) for names in (firsts, seconds)]
        kinds, genders = self.head(torch.cat(people, 1)).split([10, 2], 1)
        spelt = self.tokenizer(
            seconds, add_special_tokens=False
        ).input_ids  # Names may tell the gender alone.
        names = torch.stack([self.encoder.get_input_embeddings().weight[ids].mean(0) for ids in spelt])
        return torch.cat([kinds, genders + self.by_name(names)], 1)[:, self.parts].sum(2)


def answers(kb, train, test, encoder, epochs, rules):
    """With no rules, the same network reads the whole story, and its label is the answer."""
    relations, steps = kb.concepts["relation"], int(epochs * len(train) / STORIES_A_STEP) + 3
    reader = Reader(encoder, relations)
    adam = torch.optim.AdamW([{"params": part.parameters()} for part in reader.children()], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        adam, [4e-4, 1e-3, 1e-3], steps, pct_start=0.15, anneal_strategy="linear", cycle_momentum=False
    )
    network = BasicNN(reader, nn.CrossEntropyLoss(), adam, schedule, batch_size=256)

    def examples(stories):
        inputs = [links(each) if rules else [(each["story"], *each["query"])] for each in stories]
        return ListData(X=inputs, Y=[each["target"] for each in stories], facts=list(map(facts_of, inputs)))

    model, test = ABLModel(network), examples(test)
    make_bridge("posterior", model, kb).train(
        examples(train), loops=epochs, segment_size=STORIES_A_STEP, shuffle=True, eval_interval=None
    )
    likeliest = kb.infer(model.predict(test)["prob"], facts=test.facts)  # summed over all readings
    return [answer.results[0] if answer.results else None for answer in likeliest]


def read(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of stories")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2", help="one like BERT")
    parser.add_argument("--no-rules", action="store_true", help="train end to end, for comparison")
    parser.add_argument("--epochs", type=float, default=0.5)
    parser.add_argument("--tune", action="store_true", help="score on a tenth of the training stories")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    try:
        train = read(options.data / "train.jsonl.gz")
        test = train[::10] if options.tune else read(options.data / "test.jsonl.gz")
    except (OSError, EOFError, ValueError) as error:
        sys.exit(f"{options.data}: {type(error).__name__}: {error}; --help says what the folder should hold")
    train = [story for at, story in enumerate(train) if not options.tune or at % 10]
    torch.manual_seed(options.seed)
    found = answers(load_kb("kinship"), train, test, options.encoder, options.epochs, not options.no_rules)
    right = np.array([answer == story["target"] for answer, story in zip(found, test, strict=True)])
    hops = np.array([story["hops"] for story in test])
    for count in np.unique(hops):
        print(f"{count:3} hops: {right[hops == count].mean():6.1%} of {np.sum(hops == count):,}")
    print(f"     all: {right.mean():6.1%} of {len(test):,}")
    return right.mean()


if __name__ == "__main__":
    main()
