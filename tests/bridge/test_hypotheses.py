"""Hypotheses, learned with a network that starts with no opinion, and from facts alone."""

import json
from itertools import product

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from abl_logic import ABLModel, AspKB, InputError, Run, learn_rules, load_kb, make_bridge
from abl_logic.cli import main
from tests.toy import blank_model, linear, pictures, wrap

PAIR = "concept(digit, 0..3). inputs(2). pair(A, B) :- digit(0, A), digit(1, B).\n"
OPERATIONS = f"""{PAIR}hypothesis(op, (plus; times; minus)). hypothesis(offset, 0..2).
result(A + B + C) :- pair(A, B), chosen(op, plus), chosen(offset, C).
result(A * B + C) :- pair(A, B), chosen(op, times), chosen(offset, C).
result(A - B + C) :- pair(A, B), chosen(op, minus), chosen(offset, C).
"""
TABLE = f"{PAIR}hypothesis(entry(0..3, 0..3), 0..4). result(R) :- pair(A, B), chosen(entry(A, B), R)."
LABELS = np.random.default_rng(0).integers(4, size=(400, 2))
A, B = LABELS.T


def falsified(results):
    """A tenth of them replaced by other examples' results."""
    return np.where(np.arange(len(results)) % 10, results, np.roll(results, 1))


def trained(results, text=OPERATIONS, model=None, method="posterior", engine="auto", **options):
    torch.manual_seed(0)
    bridge = make_bridge(method, model or blank_model(), AspKB.from_text(text, engine=engine))
    options = {"loops": 4, "segment_size": 40, "seed": 0, "eval_interval": None} | options
    bridge.train((pictures(LABELS, 4), LABELS, results), **options)
    return bridge


def choice(learned):
    return {rule.text for rule in learned.rules}


@pytest.mark.parametrize("noise", [np.asarray, falsified])
@pytest.mark.parametrize(
    ("results", "rules"), [(A * B + 2, {"op = times", "offset = 2"}), (A - B, {"op = minus", "offset = 0"})]
)
def test_the_rule_and_the_digits_are_learned_from_results(results, rules, noise):
    bridge = trained(noise(results))
    assert (choice(bridge.learned), bridge.learned.verdict) == (rules, "learned")
    assert bridge.learned.fit == np.mean(noise(results) == results)
    scores = bridge.test((pictures(LABELS, 4, seed=1), LABELS, results))
    assert scores == {"symbol_accuracy": 1, "reasoning_accuracy": 1}


@pytest.mark.parametrize("method", ["abl", "a3bl"])
def test_other_methods_learn_it_too(method):
    assert choice(trained(A * B + 2, method=method).learned) == {"op = times", "offset = 2"}


def test_an_unknown_beside_it_stays_open_and_learns_its_prior():
    text = f"""{PAIR}hypothesis(weight, 1..5). unknown(extra, 0..2).
        result(W * A + B + 20 * E) :- pair(A, B), chosen(weight, W), chosen(extra, E)."""
    learned = trained(4 * A + B + 20 * np.tile([0, 0, 0, 1, 2], 80), text).learned
    assert (choice(learned), learned.verdict, learned.fit) == ({"weight = 4"}, "learned", 1)
    assert learned.kb.priors["extra"] == pytest.approx({0: 0.6, 1: 0.2, 2: 0.2}, abs=0.02)


def test_classes_that_the_network_has_merged_are_parted():
    model = ABLModel(wrap(linear(4, [0, 0, 2, 3], sureness=5)))
    bridge = trained((A * B + A) % 5, TABLE, model, loops=10)
    assert any("hardly read" in event for event in bridge.events) and bridge.learned.fit == 1


def test_a_run_that_ends_far_from_any_fit_tries_again_and_says_so():
    bridge = trained(np.random.default_rng(1).integers(10, size=len(A)), loops=2)
    assert any("Restarting" in event for event in bridge.events) and bridge.learned.verdict == "fits none"


def test_a_free_table_is_learned_up_to_the_names_of_the_classes():
    bridge = trained(results := (A * B + A) % 5, TABLE, loops=10)
    assert (bridge.learned.fit, bridge.learned.verdict) == (1, "tied")
    assert "with the labels renamed" in bridge.learned.doubt
    assert bridge.test((pictures(LABELS, 4, seed=1), None, results))["reasoning_accuracy"] == 1


def test_a_few_true_labels_name_the_classes_of_a_table():
    learned = trained((A * B + A) % 5, TABLE, loops=10, use_supervised_data=True, labeled_ratio=0.1).learned
    assert learned.verdict == "learned"
    assert all(learned.kb.deduce([a, b]) == (a * b + a) % 5 for a, b in product(range(4), repeat=2))


@pytest.mark.parametrize("after", [3, 26])
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, after):
    def stop(progress):
        if progress.step == after:
            raise KeyboardInterrupt

    arguments = (A * B + A) % 5, TABLE
    options = {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0, "resume": True}
    with pytest.raises(KeyboardInterrupt):
        trained(*arguments, callback=stop, **options)
    whole, resumed = trained(*arguments), trained(*arguments, **options)
    weights = (bridge.model.base_model.model.state_dict() for bridge in (whole, resumed))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert (whole.learned.as_json(), whole.events) == (resumed.learned.as_json(), resumed.events)


def from_labels(results, labels=LABELS):
    return learn_rules(AspKB.from_text(OPERATIONS), results.tolist(), labels=labels.tolist())


def test_the_evidence_counts_the_results_that_each_rival_loses():
    results = falsified(A + B + 1)
    learned = from_labels(results)
    rivals = {"op = times": A * B + 1, "op = minus": A - B + 1, "offset = 0": A + B, "offset = 2": A + B + 2}
    right = {text: np.sum(theirs == results) for text, theirs in rivals.items()}
    assert choice(learned) == {"op = plus", "offset = 1"}
    for rule in learned.rules:
        assert rule.support == np.sum(results == A + B + 1) - right[rule.alternative] and rule.evidence > 0
    fits = {rival.text: rival.fit for rival in learned.runners_up}
    assert {text: fits[text] for text in right} == {text: count / len(A) for text, count in right.items()}


def test_data_that_cannot_tell_two_values_apart_says_so():
    learned = from_labels((A + B)[B == 0], LABELS[B == 0])
    assert learned.verdict == "tied"
    assert {"op = plus", "op = minus"} <= choice(learned) | {r.text for r in learned.runners_up if r.tied}


@pytest.mark.parametrize("results", [(3 * A + B * B) % 7, np.minimum(A + B, 5)], ids=["far", "near"])
def test_a_rule_outside_the_space_fits_none(results):
    learned = from_labels(results)
    assert learned.verdict == "fits none" and "None of the rules" in str(learned)


def test_a_table_learned_on_short_chains_answers_long_ones():
    """The table is that of the permutations of three things, which is not commutative."""
    turns = [turn for turn in product(range(3), repeat=3) if len(set(turn)) == 3]
    kb = AspKB.from_text("""inputs(0). #defined step/2. hypothesis(then(0..5, 0..5), 0..5).
        so_far(0, A) :- step(0, A). so_far(I + 1, C) :- so_far(I, A), step(I + 1, B), chosen(then(A, B), C).
        result(A) :- so_far(I, A), not step(I + 1, _).""")

    def examples(chains):
        facts, results = [[f"step({at}, {turn})" for at, turn in enumerate(c)] for c in chains], []
        for chain in chains:
            things = np.arange(3)
            for turn in chain:
                things = things[list(turns[turn])]
            results.append(turns.index(tuple(things)))
        return facts, np.array(results)

    random = np.random.default_rng(0)
    facts, results = examples(
        random.integers(6, size=(400, 2)).tolist() + random.integers(6, size=(40, 3)).tolist()
    )
    learned = learn_rules(kb, falsified(results).tolist(), facts=facts)
    facts, results = examples(random.integers(6, size=(20, 12)).tolist())
    assert [learned.kb.deduce([], facts=each) for each in facts] == results.tolist()


def test_the_shipped_kinship_rules_compose_what_they_have_seen():
    seen = {
        ("father", "mother"): "grandmother",
        ("son", "sister"): "daughter",
        ("sister", "father"): "father",
    }
    facts = [[f"step(0, {first})", f"step(1, {second})"] for first, second in seen] * 5
    learned = learn_rules(load_kb("kinship_rules"), [*seen.values()] * 5, facts=facts)
    assert learned.program.count("\nthen(") == 3 and "then(parent, parent, grandparent)." in learned.program
    chain = ["step(0, brother)", "step(1, mother)", "step(2, father)"]
    assert learned.kb.deduce([], facts=chain) == "grandfather"


@pytest.mark.parametrize(
    ("text", "results", "options", "message"),
    [
        (f"{PAIR}result(A) :- pair(A, _).", [1], {"labels": [[1, 1]]}, "nothing to learn"),
        (OPERATIONS, [1], {}, "give their labels"),
        (OPERATIONS, [None], {"labels": [[1, 1]]}, "no example has one"),
        (OPERATIONS, [], {"labels": []}, "no example"),
        (OPERATIONS, [1, 2], {"labels": [[1, 1]]}, "2"),
        (OPERATIONS, [1], {"labels": [[1, 7]]}, "7"),
    ],
)
def test_mistakes(text, results, options, message):
    with pytest.raises(InputError, match=message):
        learn_rules(AspKB.from_text(text), results, **options)


def test_the_command_writes_the_rules_and_reports_their_evidence(tmp_path, monkeypatch):
    def cli(line):
        return CliRunner().invoke(main, line, catch_exceptions=False).output

    monkeypatch.chdir(tmp_path)
    (tmp_path / "kb.lp").write_text(OPERATIONS)
    np.savez("pairs.npz", inputs=pictures(LABELS, 4), results=falsified(A * B + 1), labels=LABELS)
    output = cli("train kb.lp --data pairs.npz --epochs 3 --out run")
    assert "op = times" in output and "Runner-up" in output and "shortcuts" not in output
    assert (tmp_path / "run/learned.lp").read_text() == f"{PAIR}result(A * B + 1) :- pair(A, B).\n"
    assert json.loads((tmp_path / "run/metrics.json").read_text())["learned"]["verdict"] == "learned"
    assert Run("run").predict(pictures([[3, 2]], 4).numpy())[0].result == 7
    cli("report run")
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert all(text in page for text in ("op = times", "op = minus", "result(A * B + 1)"))
    assert "results are made up with offset = 0" in cli("train kb.lp --epochs 0.1 --out made")
