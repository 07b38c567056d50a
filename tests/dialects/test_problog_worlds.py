"""Random ProbLog programs, against a sum over all their worlds that shares no code with the package."""

import math
import os
import random
from collections import defaultdict
from itertools import product

import pytest

from abl_logic import KnowledgeError, load_program

PROGRAMS = int(os.environ.get("ABL_LOGIC_RANDOM_PROGRAMS", 60))
DOMAIN, LEVELS, MOST_WORLDS = "ab", 3, 600


def text_of(atom):
    name, *arguments = atom
    return f"{name}({','.join(arguments)})" if arguments else name


def random_rules(chance):
    """Each is (level, [(probability or None, head)], [(is_positive, atom)]). It negates lower levels."""
    predicates = [(f"p{at}", chance.randrange(3), at // 2) for at in range(2 * LEVELS)]

    def atom(name, arity, terms):
        return (name, *(chance.choice(terms) for _ in range(arity)))

    for name, arity, level in predicates:
        for number in range(chance.randint(1, 3)):
            readable = [each for each in predicates if each[2] <= level]
            is_fact = number == 0 and chance.random() < (0.5 if level else 1)
            size = 0 if is_fact else chance.randint(1, 2)
            body = [(True, atom(*chance.choice(readable)[:2], "XYZab")) for _ in range(size)]
            terms = [*DOMAIN, *(term for _, each in body for term in each[1:])]
            if level and chance.random() < 0.4:  # W occurs nowhere else, so it means "for none".
                lower = chance.choice([each for each in predicates if each[2] < level])
                body.append((False, atom(*lower[:2], [*terms, "W"])))
            heads = [(None, atom(name, arity, terms))]
            if chance.random() < (0.85 if is_fact else 0.3):
                heads = [(chance.choice([0.2, 0.5]), heads[0][1])]
                if chance.random() < 0.3:
                    other = chance.choice([each for each in predicates if each[2] == level])
                    heads.append((chance.choice([0.3, 0.5]), atom(*other[:2], terms)))
            yield level, heads, body


def instances(rules):
    def bound(atom, values):
        return tuple(values.get(part, part) for part in atom)

    for level, heads, body in rules:
        names = sorted({term for positive, atom in body if positive for term in atom[1:] if term.isupper()})
        for constants in product(DOMAIN, repeat=len(names)):
            values = dict(zip(names, constants, strict=True))
            needed = {bound(atom, values) for positive, atom in body if positive}
            banned = {
                bound(atom, values | {"W": w}) for positive, atom in body if not positive for w in DOMAIN
            }
            yield level, [(weight, bound(head, values)) for weight, head in heads], needed, banned


def worlds(rules):
    """Each world's probability and atoms, or None if there are too many."""
    ground = list(instances(rules))
    possible = set()
    for _ in ground:
        possible |= {head for _, heads, needed, _ in ground if needed <= possible for _, head in heads}
    ground = [each for each in ground if each[2] <= possible]
    options = [
        [(1, heads[0][1])]
        if heads[0][0] is None
        else [*heads, (1 - sum(weight for weight, _ in heads), None)]
        for _, heads, _, _ in ground
    ]
    if math.prod(map(len, options)) > MOST_WORLDS:
        return None
    found = []
    for picks in product(*options):
        true = set()
        for level in range(LEVELS):
            mine = [
                (head, *rule[2:]) for rule, (_, head) in zip(ground, picks, strict=True) if rule[0] == level
            ]
            while (
                new := {head for head, needed, banned in mine if needed <= true and not banned & true} - true
            ):
                true |= new
        found.append((math.prod(weight for weight, _ in picks), true - {None}))
    return found


def random_case(seed):
    chance = random.Random(seed)
    while not (listed := worlds(rules := list(random_rules(chance)))):
        pass
    lines = []
    for _, heads, body in rules:
        left = "; ".join(f"{weight}::" * bool(weight) + text_of(head) for weight, head in heads)
        right = ", ".join("\\+" * (not positive) + text_of(atom) for positive, atom in body)
        lines.append(f"{left} :- {right}." if body else f"{left}.")
    chance.shuffle(lines)
    atoms = sorted(set().union(*(true for _, true in listed)))
    evidence = {atom: chance.random() < 0.6 for atom in chance.sample(atoms, min(len(atoms), seed % 3))}
    lines += [f"evidence({text_of(atom)}, {str(value).lower()})." for atom, value in evidence.items()]
    shapes = sorted({(head[0], *"_" * len(head[1:])) for _, heads, _ in rules for _, head in heads})
    lines += [f"query({text_of(shape)})." for shape in shapes]
    kept = [each for each in listed if all((atom in each[1]) == value for atom, value in evidence.items())]
    return "\n".join(lines), atoms, kept


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_random_program_has_the_probabilities_of_its_worlds(seed, tmp_path):
    text, atoms, kept = random_case(seed)
    (path := tmp_path / "random.pl").write_text(text)
    program, total = load_program(path), sum(weight for weight, _ in kept)
    if total < 1e-12:
        with pytest.raises(KnowledgeError, match="evidence is inconsistent"):
            program.probabilities()
        return
    expected = defaultdict(float)
    for weight, true in kept:
        for atom in true:
            expected[text_of(atom)] += weight / total
    found = program.probabilities()
    for name in {*found, *expected}:
        assert found.get(name, 0) == pytest.approx(expected[name], abs=1e-9), f"{name} in\n{text}"

    pairs = list(zip(atoms, reversed(atoms), strict=True))[:4]
    joint = program.log_prob([f"{text_of(yes)}, \\+ {text_of(no)}" for yes, no in pairs]).exp()
    wanted = [
        sum(weight for weight, true in kept if yes in true and no not in true) / total for yes, no in pairs
    ]
    assert joint.tolist() == pytest.approx(wanted, abs=1e-9), text
