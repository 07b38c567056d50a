"""One suite of laws, for every engine and language."""

import math

import numpy as np
import pytest
import torch

from abl_logic import KnowledgeError
from tests.oracle import as_atoms

K = 4


def check_laws(kb, oracle, rng, observations):
    """`observations` are (result, facts, pinned unknowns). They are asked as one batch."""
    results, facts, pins = (list(each) for each in zip(*observations, strict=True))
    options = {"facts": facts, "unknowns": pins}
    probs = {group: random_probs(rng, oracle, group, len(results)) for group in oracle.columns}
    tensors = {group: torch.tensor(array, requires_grad=True) for group, array in probs.items()}
    ours = {group: tensors[name] for group, name in zip(kb.groups, oracle.columns, strict=True)}

    def as_groups(value):
        if len(oracle.columns) > 1:
            return value
        return dict.fromkeys(oracle.columns, next(iter(value.values())) if isinstance(value, dict) else value)

    top, more = kb.abduce(ours, results, K, **options), kb.abduce(ours, results, K + 1, **options)
    priors = {
        name: torch.tensor([[*prior.values()]] * len(results), dtype=torch.float64, requires_grad=True)
        for name, prior in kb.priors.items()
    }
    direction = {group: rng.normal(size=array.shape) for group, array in probs.items()}

    def pulled(k):
        """The marginals, and the gradient of their product with the direction."""
        found = as_groups(kb.marginals(ours, results, k, priors=priors, **options))
        product = sum((found[group] * torch.tensor(direction[group])).sum() for group in found)
        slopes = torch.autograd.grad(product, [*tensors.values(), *priors.values()])
        return {group: each.detach() for group, each in found.items()}, slopes

    (marginals, slopes), (truncated, truncated_slopes) = pulled(None), pulled(K)
    samples = kb.sample(ours, results, 5, seed=1, **options)
    log_probs = kb.log_prob(ours, results, priors=priors, **options)
    log_probs[log_probs.isfinite()].sum().backward()
    check_forms_of_probs(kb, ours, results, options, log_probs)
    low, high = kb.bounds(ours, results, 60, **options)
    assert (low <= log_probs).all() and (log_probs <= high).all()
    for cheap in low, high, kb.log_prob(ours, results, approximate=True, **options):
        np.testing.assert_allclose(cheap.detach(), log_probs.detach(), atol=1e-6)

    for row, (result, atoms, pinned) in enumerate(observations):
        mine = {group: array[row].tolist() for group, array in probs.items()}
        consistent = oracle.consistent(result, atoms, pinned)
        weighted = [(oracle.weight(world, mine, pinned), world) for world in consistent]
        weighted = sorted((pair for pair in weighted if pair[0] > 0), key=lambda pair: -pair[0])

        answer = top[row]
        assert answer.status == ("optimal" if weighted else "impossible")
        assert answer.log_probs == pytest.approx([math.log(weight) for weight, _ in weighted[:K]], abs=1e-6)
        found = [
            (as_groups(labels), unknowns)
            for labels, unknowns in zip(answer.labels, answer.unknowns, strict=True)
        ]
        known = {repr((world.labels, world.unknowns)): (weight, world) for weight, world in weighted}
        chosen = [known[repr(explanation)] for explanation in found]
        assert len({repr(explanation) for explanation in found}) == len(found)
        assert answer.log_probs == pytest.approx([math.log(weight) for weight, _ in chosen])
        assert more[row].labels[:K] == answer.labels

        total = sum(weight for weight, _ in weighted)
        assert log_probs[row].item() == (pytest.approx(math.log(total)) if total else -math.inf)
        leaves, towards = (
            [*tensors.values(), *priors.values()],
            {g: each[row] for g, each in direction.items()},
        )
        for leaf, expected in zip(leaves, oracle.slopes(weighted, mine, kb.priors, pinned), strict=True):
            np.testing.assert_allclose(leaf.grad[row], expected, atol=1e-7)
        for worlds, shares, gradients in (weighted, marginals, slopes), (chosen, truncated, truncated_slopes):
            for group, expected in oracle.marginals(worlds, mine).items():
                np.testing.assert_allclose(shares[group][row], expected, atol=1e-9)
            expected = oracle.slopes(worlds, mine, kb.priors, pinned, oracle.centred(worlds, towards))
            for gradient, each in zip(gradients, expected, strict=True):
                np.testing.assert_allclose(gradient[row], each, atol=1e-7)

        assert len(samples[row]) == (5 if weighted else 0)
        assert all(as_groups(labels) in [world.labels for _, world in weighted] for labels in samples[row])
        length = None if len(kb.lengths) == 1 else len(next(iter(mine.values())))
        count = kb.count(result, length=length, facts=atoms, unknowns=pinned)
        assert count == len({repr(world.labels) for world in consistent})

    check_deduction(kb, oracle, rng, results)
    if len(oracle.columns) == 1 and "attributes" not in oracle.columns:
        check_revision_limits(kb, oracle, rng, observations, probs)
    check_forwards(kb, oracle, rng, observations[:2])
    if oracle.asked:
        check_atoms(kb, oracle, rng, observations)


class Batch:
    """Random probabilities for some observations: as `probs` and `options` for a KB, and for the oracle."""

    def __init__(self, kb, oracle, rng, observations):
        self.results, self.facts, self.pins = (list(each) for each in zip(*observations, strict=True))
        self.kb, self.oracle, size = kb, oracle, len(observations)
        self.arrays = {group: random_probs(rng, oracle, group, size) for group in oracle.columns}
        self.probs = dict(zip(kb.groups, map(traced, self.arrays.values()), strict=True))
        priors = {name: traced([[*prior.values()]] * size) for name, prior in kb.priors.items()}
        self.options = {"facts": self.facts, "unknowns": self.pins, "priors": priors}
        self.leaves = [*self.probs.values(), *priors.values()]

    def weighted(self, row, result, atom=None):
        mine = {group: array[row].tolist() for group, array in self.arrays.items()}
        worlds = self.oracle.consistent(result, self.facts[row], self.pins[row], atom)
        pairs = [(self.oracle.weight(world, mine, self.pins[row]), world) for world in worlds]
        return [(weight, world) for weight, world in pairs if weight > 0]

    def check_slopes(self, row, gradients, terms):
        """`terms` are (factor, weighted worlds): the gradients are of the sum of factor * log of weight."""
        mine = {group: array[row] for group, array in self.arrays.items()}
        slopes = [
            self.oracle.slopes(worlds, mine, self.kb.priors, self.pins[row], [factor] * len(worlds))
            for factor, worlds in [(0, []), *terms]
        ]
        for gradient, expected in zip(gradients, zip(*slopes, strict=True), strict=True):
            np.testing.assert_allclose(gradient[row], np.sum(expected, axis=0), atol=1e-7)


def traced(values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def mass(weighted):
    return sum(weight for weight, _ in weighted)


def check_forwards(kb, oracle, rng, observations):
    batch = Batch(kb, oracle, rng, observations)
    every, best = (kb.infer(batch.probs, k, **batch.options) for k in (None, 2))
    factors = [torch.tensor(rng.normal(size=len(answer.results))) for answer in every]
    product = sum(answer.log_probs @ mine for answer, mine in zip(every, factors, strict=True))
    gradients = torch.autograd.grad(product, batch.leaves)
    for row, mine in enumerate(factors):
        ranks = {}
        for weight, world in batch.weighted(row, None):
            for result in world.gives() if kb.has_result else [frozenset()]:
                ranks[result] = ranks.get(result, 0) + weight
        for answer, k in (best[row], 2), (every[row], None):
            assert answer.status == ("optimal" if ranks else "impossible")
            found = list(map(as_atoms, answer.results))
            assert len(set(found)) == len(found)
            assert [ranks[each] for each in found] == pytest.approx(sorted(ranks.values(), reverse=True)[:k])
            worlds = [batch.weighted(row, result) for result in answer.results]
            assert answer.log_probs.exp().tolist() == pytest.approx(list(map(mass, worlds)))
        batch.check_slopes(row, gradients, zip(mine.tolist(), worlds, strict=True))


def check_atoms(kb, oracle, rng, observations):
    batch = Batch(kb, oracle, rng, observations)
    found = kb.atom_probs(batch.probs, oracle.asked, batch.results, **batch.options)
    factors = rng.normal(size=found.shape)
    gradients = torch.autograd.grad(found, batch.leaves, torch.tensor(factors))
    for row, result in enumerate(batch.results):
        below, above = batch.weighted(row, result), [batch.weighted(row, result, a) for a in oracle.asked]
        expected = np.array([mass(worlds) / (mass(below) or 1) for worlds in above])
        np.testing.assert_allclose(found[row].detach(), expected, atol=1e-9)
        shares = factors[row] * expected
        batch.check_slopes(row, gradients, [*zip(shares, above, strict=True), (-shares.sum(), below)])


def check_forms_of_probs(kb, probs, results, options, log_probs):
    """Logarithms and single precision give the same `log_prob`, and the gradient by the chain rule."""
    for log, dtype in (True, torch.float64), (True, torch.float32), (False, torch.float32):
        given = {
            group: (each.log() if log else each).detach().to(dtype).requires_grad_()
            for group, each in probs.items()
        }
        found = kb.log_prob(given, results, log=log, **options)
        found[found.isfinite()].sum().backward()
        np.testing.assert_allclose(found.detach(), log_probs.detach(), rtol=1e-5, atol=1e-5)
        for group, each in probs.items():
            expected = each.grad * each.detach() if log else each.grad
            np.testing.assert_allclose(given[group].grad, expected, rtol=1e-4, atol=1e-4)


def check_deduction(kb, oracle, rng, results):
    likeliest = {name: max(prior, key=prior.get) for name, prior in oracle.priors.items()}
    worlds = [world for world in oracle.worlds if world.unknowns == likeliest]
    for at in rng.integers(len(worlds), size=4):
        world, result = worlds[at], results[at % len(results)]
        labels = world.labels if len(world.labels) > 1 else next(iter(world.labels.values()))
        facts = sorted(world.facts)
        assert kb.consistent(labels, result, facts=facts) == (world in oracle.consistent(result, facts))
        atoms = set().union(*world.results)
        if atoms in world.results and len(dict(atoms)) == len(atoms) and (atoms or not kb.has_result):
            deduced = kb.deduce(labels, facts=facts)
            parts = dict(enumerate(deduced)) if isinstance(deduced, list) else deduced
            assert parts == dict(atoms).get(None, dict(atoms) or None)
        else:
            with pytest.raises(KnowledgeError, match=r"rejected|no result|several results"):
                kb.deduce(labels, facts=facts)


def check_revision_limits(kb, oracle, rng, observations, probs):
    """Known labels, and a cap on the changes from a given labelling."""
    ((name, array),), (group,) = probs.items(), kb.groups
    results, facts, pins = zip(*observations, strict=True)
    around, allowance = rng.integers(array.shape[2], size=array.shape[:2]), rng.integers(3, size=len(array))
    known = np.where(rng.random(around.shape) < 0.2, rng.integers(array.shape[2], size=around.shape), -1)
    query = kb.query(array.shape[1], results, facts, pins, known={group: known})
    with np.errstate(divide="ignore"):
        scores, limits = {group: np.log(array)}, {"around": {group: around}, "max_changes": allowance}
    ranked, posterior = query.best(scores, 2, **limits), query.posterior(scores, **limits)
    for row, (result, atoms, pinned) in enumerate(observations):
        weights = []
        for world in oracle.consistent(result, atoms, pinned):
            columns = np.array([oracle.columns[name].index(label) for label in world.labels[name]])
            if (columns != around[row]).sum() <= allowance[row] and (
                (known[row] < 0) | (known[row] == columns)
            ).all():
                weights.append(oracle.weight(world, {name: array[row]}, pinned))
        assert np.exp(ranked.scores[row]) == pytest.approx([*sorted(weights, reverse=True), 0, 0][:2])
        assert np.exp(posterior.log_total[row]) == pytest.approx(sum(weights))


def random_probs(rng, oracle, group, examples):
    shape = examples, len(oracle.worlds[0].labels[group]), len(oracle.columns[group])
    probs = rng.uniform(0.02, 0.98, shape)
    if group == "attributes":
        return probs
    probs[rng.random(shape) < 0.05] = 0
    return probs / np.maximum(probs.sum(axis=2, keepdims=True), 1e-9)
