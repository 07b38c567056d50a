"""Every query by brute force, from the definitions. It shares no code with the package, nor with clingo."""

import itertools
import math
import operator
from dataclasses import dataclass, field

COMPARE = {">=": operator.ge, "<=": operator.le, "=": operator.eq, "!=": operator.ne}


@dataclass(frozen=True)
class Sum:
    """An aggregate over (weight, literal) pairs. A literal is an atom behind any number of "not "."""

    terms: tuple
    comparison: str
    bound: int


@dataclass(frozen=True)
class Rule:
    head: tuple
    body: tuple
    choice: bool = False


def holds(literal, model, smaller=None):
    """Truth in `model`; or, in the reduct by it, in `smaller`. Negation always looks at the model itself."""
    if isinstance(literal, Sum):
        total = sum(weight for weight, each in literal.terms if holds(each, model, smaller))
        return COMPARE[literal.comparison](total, literal.bound)
    if literal.startswith("not "):
        return not holds(literal[4:], model)
    return literal in (model if smaller is None else smaller)


def subsets(items):
    items = sorted(items)
    return [frozenset(each) for size in range(len(items) + 1) for each in itertools.combinations(items, size)]


def stable_models(rules, facts):
    """The models that no smaller set of atoms satisfies the reduct of."""
    for derived in subsets({atom for rule in rules for atom in rule.head}):
        model = facts | derived
        fired = [rule for rule in rules if all(holds(literal, model) for literal in rule.body)]

        def satisfied(atoms, model=model, fired=fired):
            return all(
                set(rule.head) & model <= atoms if rule.choice else set(rule.head) & atoms
                for rule in fired
                if all(holds(literal, model, atoms) for literal in rule.body)
            )

        if satisfied(model) and not any(satisfied(facts | less) for less in subsets(derived)[:-1]):
            yield model


@dataclass
class World:
    """A labelling (a list for each group), with unknowns and facts, and the result of each answer set."""

    labels: dict
    results: list  # each a set of (key, value); the key of a whole result is None
    unknowns: dict = field(default_factory=dict)
    facts: frozenset = frozenset()
    atoms: list = field(default_factory=list)  # beside each of `results`, what else that answer set holds

    def gives(self):
        """Its results: a value for each of some keys, in one answer set, to which no more can be added."""
        found = set()
        for atoms in filter(None, self.results):
            by_key = [[atom for atom in atoms if atom[0] == key] for key in dict(atoms)]
            found |= set(map(frozenset, itertools.product(*by_key)))
        return {each for each in found if not any(each < other for other in found)}


def as_atoms(result):
    parts = enumerate(result) if type(result) is list else result.items() if type(result) is dict else None
    return frozenset((key, value) for key, value in parts or [(None, result)] if value is not None)


@dataclass
class Oracle:
    columns: dict
    worlds: list
    priors: dict = field(default_factory=dict)
    asked: tuple = ()  # the atoms whose truth the worlds record

    @classmethod
    def of_function(cls, values, length, results_of):
        """For one concept, and a function from a labelling to the list of its results."""
        worlds = [
            World({"label": list(labels)}, [{(None, result)} for result in results_of(list(labels))])
            for labels in itertools.product(values, repeat=length)
        ]
        return cls({"label": list(values)}, worlds)

    def consistent(self, result, facts=(), pins=None, atom=None):
        required = as_atoms(result)
        return [
            world
            for world in self.worlds
            if world.facts == frozenset(facts)
            and all(world.unknowns[name] == value for name, value in (pins or {}).items())
            and any(
                required <= atoms and (atom is None or atom in world.atoms[at])
                for at, atoms in enumerate(world.results)
            )
        ]

    def weight(self, world, probs, pins=None):
        factors = [
            self.priors[name][value] for name, value in world.unknowns.items() if name not in (pins or {})
        ]
        for group, labels in world.labels.items():
            for row, label in zip(probs[group], labels, strict=True):
                if group == "attributes":
                    factors += [p if bit else 1 - p for p, bit in zip(row, label, strict=True)]
                else:
                    factors.append(row[self.columns[group].index(label)])
        return math.prod(factors)

    def marginals(self, weighted, probs):
        """From (weight, world) pairs."""
        total = sum(weight for weight, _ in weighted)
        shares = {group: [[0.0] * len(row) for row in rows] for group, rows in probs.items()}
        for weight, world in weighted:
            for group, labels in world.labels.items():
                for row, label in zip(shares[group], labels, strict=True):
                    for at, value in enumerate(self.columns[group]):
                        row[at] += weight / total * (label[at] if group == "attributes" else label == value)
        return shares

    def centred(self, weighted, direction):
        """For each world, the sum of `direction` over its labels, less the mean of that."""
        sums = [
            sum(
                sum(map(operator.mul, row, label))
                if group == "attributes"
                else row[self.columns[group].index(label)]
                for group, labels in world.labels.items()
                for row, label in zip(direction[group], labels, strict=True)
            )
            for _, world in weighted
        ]
        total = sum(weight for weight, _ in weighted)
        mean = sum(weight / total * each for (weight, _), each in zip(weighted, sums, strict=True))
        return [each - mean for each in sums]

    def slopes(self, weighted, probs, priors, pins, factors=None):
        """The derivatives of the log of the worlds' weight, by each group of `probs` and then each prior.

        With `factors`, each world's term counts so many times.
        """
        total = sum(weight for weight, _ in weighted)
        by_probs = {group: [[0.0] * len(row) for row in rows] for group, rows in probs.items()}
        by_priors = {name: [0.0] * len(prior) for name, prior in priors.items()}
        for (weight, world), factor in zip(weighted, factors or itertools.repeat(1), strict=False):
            share = factor * weight / total
            for group, labels in world.labels.items():
                for slopes, row, label in zip(by_probs[group], probs[group], labels, strict=True):
                    if group == "attributes":
                        for at, bit in enumerate(label):
                            slopes[at] += share / (row[at] if bit else row[at] - 1)
                    else:
                        at = self.columns[group].index(label)
                        slopes[at] += share / row[at]
            for name, value in world.unknowns.items():
                if name in priors and name not in (pins or {}):
                    by_priors[name][list(priors[name]).index(value)] += share / priors[name][value]
        return [*by_probs.values(), *by_priors.values()]
