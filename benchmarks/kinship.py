"""Loss and gradient on CLUTRR's graphs, each its own program, beside Dolphin and DeepProbLog.

The peers are handed the way through each story, which our program works out.
"""

import gzip
import json
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby
from operator import or_

import clingo
import torch

from abl_logic import AspKB, load_kb
from benchmarks.harness import Missing, Peer, Row, agree, comparison, data, empty_cache, once, sized
from benchmarks.programs import beside_clingo, distinct
from benchmarks.sides import ROOT

DOLPHIN = Peer("Dolphin", checkout="aadityanaik/Dolphin")
DEEPPROBLOG = Peer("DeepProbLog", "deepproblog==2.1.0")
BATCH = 64
TEXT = (ROOT / "kb" / "kinship.lp").read_text()
# Any way will do that keeps the order of the story, so the proofs of an answer overlap.
EVERY_WAY = f"""{TEXT[: TEXT.index("% A story may lead")]}
kin(A, self, -1) :- asked(A, _).
kin(B, K, I) :- kin(A, K1, J), J < I, mentions(I, A, B), relation(I, R), word(R, K2, _), then(K1, K2, K).
named(K, I) :- asked(_, B), kin(B, K, I).  named(spouse, I) :- named(self, I).
result(R) :- named(K, I), relation(I, Last), word(Last, _, G), word(R, K, G).
"""


@dataclass
class Story:
    links: list[tuple[str, str]]
    asked: list[str]
    target: str
    facts: list[str]
    probs: torch.Tensor  # [links, relations]: a network that leans towards the truth
    ways: list[list[int]]  # the links from one person asked about to the other

    @classmethod
    def of(cls, row, columns):
        links, (start, end) = [(a, b) for a, _, b in row["edges"]], row["query"]
        facts = [
            *(f'mentions({at},"{a}","{b}")' for at, (a, b) in enumerate(links)),
            f'asked("{start}","{end}")',
        ]
        truth = torch.eye(len(columns))[[columns.index(relation) for _, relation, _ in row["edges"]]]
        probs = (3 * truth + torch.randn(truth.shape)).softmax(1)
        ways = {start: []}
        for _ in links:
            ways = {b: [*ways[a], at] for at, (a, b) in reversed(list(enumerate(links))) if a in ways} | ways
        return cls(links, row["query"], row["target"], facts, probs, [ways[end]])

    def __len__(self):
        return len(self.probs)

    def with_every_way(self):
        def onward(person, first):
            for at, (a, b) in list(enumerate(self.links))[first:]:
                if a == person:
                    yield from [[at]] * (b == self.asked[1])
                    yield from ([at, *rest] for rest in onward(b, at + 1))

        return replace(self, ways=list(onward(self.asked[0], 0)))


def tables():
    """By (kind so far, relation), as numbers: the next kind, and the answer if that link is the last."""
    control = clingo.Control()
    control.add(TEXT[: TEXT.index("% A story may lead")])
    control.ground()
    words, then = (
        [[str(term).strip('"') for term in each.arguments] for each in sorted(atom.symbol for atom in atoms)]
        for atoms in (control.symbolic_atoms.by_signature(name, 3) for name in ("word", "then"))
    )
    kinds, step, last = list(dict.fromkeys(["self", *(row[2] for row in then)])), {}, {}
    for before, kind, after in then:
        for relation, (_, its_kind, gender) in enumerate(words):
            if its_kind == kind and before in kinds:
                step[kinds.index(before), relation] = kinds.index(after)
                for answer, word in enumerate(words):
                    if word[1:] == [after.replace("self", "spouse"), gender]:
                        last[kinds.index(before), relation] = answer
    return step, last, [word for word, _, _ in words]


def _dolphin():
    """From [stories, relations] for each link of a way to the answers, under its default provenance."""
    from dolphin import Distribution
    from dolphin.provenances import get_provenance

    Distribution.provenance = get_provenance("damp")
    step, last, words = tables()

    def along(rows):
        kin = Distribution(torch.ones(len(rows[0]), 1), [0])
        for table, row in zip([step] * (len(rows) - 1) + [last], rows, strict=True):
            link = Distribution(row, range(len(words)))
            kin = kin.apply_if(link, lambda *pair, its=table: its[pair], lambda *pair, its=table: pair in its)
        return kin.map_symbols(list(range(len(words))))

    return along, words


def dolphin():
    """Story by story, with `|` between ways, as in its own experiment on CLUTRR."""
    along, words = _dolphin()

    def one(story, probs):
        answers = reduce(or_, (along(probs[way, None].unbind()) for way in story.ways))
        return answers.get_probabilities().flatten()[words.index(story.target)]

    return lambda stories, probs: torch.stack(list(map(one, stories, probs))).log()


def dolphin_by_length():
    """Batched by hand: the stories whose one way has the same length go together."""
    along, words = _dolphin()

    def log_prob(stories, probs):
        order, found = sorted(range(len(stories)), key=lambda at: len(stories[at].ways[0])), []
        for _, group in groupby(order, lambda at: len(stories[at].ways[0])):
            members = list(group)
            ways = torch.tensor([stories[at].ways[0] for at in members])
            answers = along(probs[torch.tensor(members)[:, None], ways].unbind(1))
            targets = [words.index(stories[at].target) for at in members]
            found.append(answers.get_probabilities().reshape(len(members), -1)[range(len(members)), targets])
        return torch.cat(found)[torch.tensor(order).argsort()].log()

    return log_prob


def deepproblog():
    """Its exact engine, which keeps a circuit for each shape of ways and answer."""
    from deepproblog.engines import ExactEngine
    from deepproblog.model import Model
    from deepproblog.network import Network
    from deepproblog.query import Query
    from problog.logic import Constant, Term, list2term

    step, last, words = tables()
    facts = [
        f"{name}({a},{b},{c})."
        for name, table in (("step", step), ("last", last))
        for (a, b), c in table.items()
    ]
    rules = f"""
        nn(net, [X], R, {list(range(len(words)))}) :: relation(X, R).
        walk([X], K, A) :- last(K, R, A), relation(X, R).
        walk([X, Y | Rest], K, A) :- step(K, R, Next), walk([Y | Rest], Next, A), relation(X, R).
        answer(Ways, A) :- member(Way, Ways), walk(Way, 0, A).
    """
    model = Model(
        "\n".join([*facts, rules]), [Network(torch.nn.Identity(), "net", batching=True)], load=False
    )
    model.set_engine(ExactEngine(model), cache=True)
    rows = {}
    model.add_tensor_source("rows", rows)

    def query(at, story, probs):
        names = {link: Term(f"x{number}") for number, link in enumerate(sorted(set().union(*story.ways)))}
        rows.update({(Constant(at), Constant(link)): probs[link] for link in names})
        ways = list2term([list2term([names[link] for link in way]) for way in story.ways])
        inputs = {
            name: Term("tensor", Term("rows", Constant(at), Constant(link))) for link, name in names.items()
        }
        return Query(Term("answer", ways, Constant(words.index(story.target))), inputs)

    def log_prob(stories, probs):
        answers = model.solve(list(map(query, range(len(stories)), stories, probs)))
        return torch.stack([torch.as_tensor(next(iter(each.result.values()))) for each in answers]).log()

    return log_prob


def ours(kb):
    return lambda stories, probs: kb.log_prob(
        probs, [each.target for each in stories], facts=[each.facts for each in stories]
    )


def read(split):
    torch.manual_seed(0)
    columns = load_kb("kinship").concepts["relation"]
    with gzip.open(data(f"clutrr/{split}.jsonl.gz")) as lines:
        return [Story.of(json.loads(line), columns) for line in lines]


def one_pass(log_prob, stories):
    """The call to time. A batch has stories of one length, with one tensor for what a network gave."""
    torch.set_num_threads(1)
    groups = [list(group) for _, group in groupby(sorted(stories, key=len), len)]
    batches = [group[start : start + BATCH] for group in groups for start in range(0, len(group), BATCH)]
    tensors = [torch.stack([each.probs for each in batch]).requires_grad_() for batch in batches]

    def step(batch, probs):
        found = log_prob(batch, probs)
        torch.autograd.grad(-found.clamp(min=-99).mean(), probs)
        return found.detach()

    return lambda: torch.cat([*map(step, batches, tensors)]).exp()


def two_passes(make, stories):
    call = one_pass(make(), stories)
    return once(call), once(call).seconds


@comparison
def loss():
    """Loss and gradient, a story. Our first pass starts from the file and an empty cache."""
    train, test = read("train"), read("test")
    one_pass(ours(AspKB.from_text(TEXT)), train[:2])()  # Numba loads or compiles.
    dolphins = [("Dolphin", DOLPHIN, dolphin, 1), ("Dolphin, batched by hand", DOLPHIN, dolphin_by_length, 1)]
    fewer = sized(
        500, 100
    )  # DeepProbLog takes seconds to compile a way of five links, so it has no test row.
    sampled = f"DeepProbLog, on one story in {fewer}", DEEPPROBLOG, deepproblog, fewer
    for split, stories, peers in ("training", train, [*dolphins, sampled]), ("test", test, dolphins):
        empty_cache()
        loading, kb = once(lambda: AspKB.from_text(TEXT))
        (first, _), later = two_passes(partial(ours, kb), stories)
        count, size = len(stories), f"{len(stories):,} {split} stories"
        for name, peer, make, stride in peers:
            some = stories[::stride]
            try:
                (compiling, found), known = peer.call(two_passes, make, some)
                agree(one_pass(ours(kb), some)(), found, rtol=1e-3, atol=1e-7)
                # What a sample took to compile is spread over all stories, as if the others needed no more.
                theirs = known / len(some) + (compiling - known) / count, known / len(some)
            except Missing as reason:
                theirs = [f"skipped: {reason}"] * 2
            yield Row("the first pass", size, (loading + first) / count, "s", name, theirs[0])
            yield Row("a later one", size, later / count, "s", name, theirs[1])


@comparison
def grounding():
    """A story of a new shape and of a known one, beside clingo's plain grounding."""
    empty_cache()
    kb = AspKB.from_text(TEXT)
    stories = list(distinct(kb, read("test"), lambda story: story.facts))
    one_pass(ours(kb), stories[:16])()  # The first few start the processes.
    examples = [(len(each), each.facts) for each in stories[16:]]
    yield from beside_clingo(TEXT, "relation", examples, one_pass(ours(kb), stories[16:]))


@comparison(slow=True)
def exactness():
    """Where any way through a story counts, proofs overlap. DeepProbLog is exact, and is the reference."""
    some = [each.with_every_way() for each in read("test") if len(each) <= 6]
    some = [each for each in some if len(each.ways) > 1 and max(map(len, each.ways)) <= 4][:12]
    exact, theirs = DEEPPROBLOG.call(two_passes, deepproblog, some), DOLPHIN.call(two_passes, dolphin, some)
    found = one_pass(ours(AspKB.from_text(EVERY_WAY)), some)(), theirs[0].answer
    errors = [(each / exact[0].answer - 1).abs().max().item() for each in found]
    yield Row("largest relative error", f"{len(some)} stories", errors[0], "", DOLPHIN.name, errors[1])
