"""Kinship for Dolphin and DeepProbLog. They are handed a story's ways, which our program works out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from operator import or_
from typing import Any, Self

import clingo
import torch


@dataclass
class Story:
    links: list[tuple[str, str]]
    asked: list[str]
    target: str
    facts: list[str]
    probs: torch.Tensor  # [links, relations]: a network that leans towards the truth
    ways: list[list[int]]  # the links from one person asked about to the other

    @classmethod
    def of(cls, row: dict[str, Any], columns: Sequence[Any]) -> Self:
        links, (start, end) = [(a, b) for a, _, b in row["edges"]], row["query"]
        facts = [
            *(f'mentions({at},"{a}","{b}")' for at, (a, b) in enumerate(links)),
            f'asked("{start}","{end}")',
        ]
        truth = torch.eye(len(columns))[[columns.index(relation) for _, relation, _ in row["edges"]]]
        probs = (3 * truth + torch.randn(truth.shape)).softmax(1)
        ways: dict[str, list[int]] = {start: []}
        for _ in links:
            ways = {b: [*ways[a], at] for at, (a, b) in reversed(list(enumerate(links))) if a in ways} | ways
        return cls(links, row["query"], row["target"], facts, probs, [ways[end]])

    def __len__(self) -> int:
        return len(self.probs)

    def with_every_way(self) -> Self:
        def onward(person: str, first: int) -> Iterator[list[int]]:
            for at, (a, b) in list(enumerate(self.links))[first:]:
                if a == person:
                    yield from [[at]] * (b == self.asked[1])
                    yield from ([at, *rest] for rest in onward(b, at + 1))

        return replace(self, ways=list(onward(self.asked[0], 0)))


def tables(text: str) -> tuple[dict[tuple[int, int], int], dict[tuple[int, int], int], list[str]]:
    """By (kind so far, relation), as numbers: the next kind, and the answer if that link is the last."""
    control = clingo.Control()
    control.add(text[: text.index("% A story may lead")])
    control.ground()
    words, then = (
        [[str(term).strip('"') for term in each.arguments] for each in sorted(atom.symbol for atom in atoms)]
        for atoms in (control.symbolic_atoms.by_signature(name, 3) for name in ("word", "then"))
    )
    kinds, step, last = list(dict.fromkeys(["self", *(row[2] for row in then)])), {}, {}
    for before, kind, after in then:
        for relation, (_, its_kind, gender) in enumerate(words):
            if its_kind == kind and before in kinds:
                assert step.setdefault((kinds.index(before), relation), kinds.index(after)) == kinds.index(
                    after
                )
                for answer, word in enumerate(words):
                    if word[1:] == [after.replace("self", "spouse"), gender]:
                        last[kinds.index(before), relation] = answer
    return step, last, [word for word, _, _ in words]


def _dolphin(text: str) -> tuple[Callable[[Sequence[torch.Tensor]], Any], list[str]]:
    """From [stories, relations] for each link of a way to the answers, under its default provenance."""
    from dolphin import Distribution
    from dolphin.provenances import get_provenance

    Distribution.provenance = get_provenance("damp")
    step, last, words = tables(text)

    def along(rows: Sequence[torch.Tensor]) -> Any:
        kin = Distribution(torch.ones(len(rows[0]), 1), [0])
        for table, row in zip([step] * (len(rows) - 1) + [last], rows, strict=True):
            link = Distribution(row, range(len(words)))
            kin = kin.apply_if(link, lambda *pair, its=table: its[pair], lambda *pair, its=table: pair in its)
        return kin.map_symbols(list(range(len(words))))

    return along, words


def dolphin(text: str) -> Any:
    """Story by story, with `|` between ways, as in its own experiment on CLUTRR."""
    along, words = _dolphin(text)

    def one(story: Story, probs: torch.Tensor) -> torch.Tensor:
        answers = reduce(or_, (along(probs[way, None].unbind()) for way in story.ways))
        return answers.get_probabilities().flatten()[words.index(story.target)]

    return lambda stories, probs: torch.stack(list(map(one, stories, probs))).log()


def dolphin_by_length(text: str) -> Any:
    """Batched by hand: the stories whose one way has the same length go together."""
    along, words = _dolphin(text)

    def log_prob(stories: list[Story], probs: torch.Tensor) -> torch.Tensor:
        order, found = sorted(range(len(stories)), key=lambda at: len(stories[at].ways[0])), []
        for _, group in groupby(order, lambda at: len(stories[at].ways[0])):
            members = list(group)
            ways = torch.tensor([stories[at].ways[0] for at in members])
            answers = along(probs[torch.tensor(members)[:, None], ways].unbind(1))
            targets = [words.index(stories[at].target) for at in members]
            found.append(answers.get_probabilities().reshape(len(members), -1)[range(len(members)), targets])
        return torch.cat(found)[torch.tensor(order).argsort()].log()

    return log_prob


def deepproblog(text: str) -> Any:
    """Its exact engine, which keeps a circuit for each shape of ways and answer."""
    from deepproblog.engines import ExactEngine
    from deepproblog.model import Model
    from deepproblog.network import Network
    from deepproblog.query import Query
    from problog.logic import Constant, Term, list2term

    step, last, words = tables(text)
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
    rows: dict[tuple[Any, ...], torch.Tensor] = {}
    model.add_tensor_source("rows", rows)

    def query(at: int, story: Story, probs: torch.Tensor) -> Any:
        names = {link: Term(f"x{number}") for number, link in enumerate(sorted(set().union(*story.ways)))}
        rows.update({(Constant(at), Constant(link)): probs[link] for link in names})
        ways = list2term([list2term([names[link] for link in way]) for way in story.ways])
        inputs = {
            name: Term("tensor", Term("rows", Constant(at), Constant(link))) for link, name in names.items()
        }
        return Query(Term("answer", ways, Constant(words.index(story.target))), inputs)

    def log_prob(stories: list[Story], probs: Sequence[torch.Tensor]) -> torch.Tensor:
        answers = model.solve(list(map(query, range(len(stories)), stories, probs)))
        return torch.stack([torch.as_tensor(next(iter(each.result.values()))) for each in answers]).log()

    return log_prob
