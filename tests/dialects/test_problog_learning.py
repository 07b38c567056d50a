"""Learnable probabilities, against counts and against likelihoods written out by hand."""

import math
import re

import numpy as np
import pytest
import torch

from abl_logic import InputError

ALARM = "t(0.3)::thief. 0.2::quake. t(0.6)::alarm :- thief. t(0.5)::alarm :- quake."


def test_log_prob_has_the_gradient_of_the_formula(load):
    program = load(ALARM + " evidence(alarm).")
    (logits,) = program.parameters()
    thief, by_thief, by_quake = logits.view(3, 2).softmax(1)[:, 0]
    quiet = 1 - 0.2 * by_quake
    expected = (thief * (1 - (1 - by_thief) * quiet) / (1 - (1 - thief * by_thief) * quiet)).log()
    (found,) = program.log_prob(["thief"])
    assert [weight for _, weight in program.learned()] == pytest.approx([0.3, 0.6, 0.5])
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits) for each in (found, expected)))


def test_what_is_seen_in_full_is_fitted_to_its_frequencies(load):
    program = load(
        "t(_)::on(_). 0.5::x(N); t(_)::y(N); t(_)::z(N) :- on(N). query(y(1)). evidence(on(1), none)."
    )
    examples = [{"on(1)": False, "on(2)": np.True_, "y(2)": 1, "x(1)": None}, {"y(1)": True}] * 2
    examples += [{"z(7)": True}, {"x(1)": True}, {}]
    likelihood = program.fit(examples)
    assert dict(program.learned()) == pytest.approx({"on(_)": 0.75, "y(N)": 0.4, "z(N)": 0.1}, abs=1e-5)
    assert likelihood == pytest.approx(math.log(0.25**2 * 0.75**6 * 0.4**4 * 0.1 * 0.5))
    assert program.probabilities() == pytest.approx({"y(1)": 0.3}, abs=1e-5)


def test_a_hidden_cause_is_found(load):
    torch.manual_seed(0)
    program = load("t(_)::ill. t(_)::sign(N) :- ill. t(_)::sign(N) :- \\+ ill.")
    examples = []
    for count in range(4):  # A quarter show each sign 3 times in 4, and the rest once in 4.
        signs = {f"sign({at})": at < count for at in range(3)}
        examples += [signs] * (math.comb(3, count) * (3**count + 3 * 3 ** (3 - count)))
    program.fit(examples)
    ill, *signs = (weight for _, weight in program.learned())
    assert [min(ill, 1 - ill), *sorted(signs)] == pytest.approx([0.25, 0.25, 0.75], abs=1e-3)


def test_an_evidence_file_is_read_and_the_programs_own_evidence_is_not(load, tmp_path):
    (path := tmp_path / "seen.ev").write_bytes(
        b"\xef\xbb\xbfevidence(a).\r\n---\r\nevidence(\\+a).\r\n-----\r\nevidence(a, false).\r\n---\r\n"
        b"% no\r\nevidence(a, none).\r\n---\r\nevidence(a,false)."
    )
    program = load("t(0.9)::a. evidence(a).")
    program.fit(path)
    assert dict(program.learned()) == pytest.approx({"a": 0.25})


def test_a_fit_that_is_cut_short_says_so(load):
    with pytest.warns(UserWarning, match="not converged"):
        load(ALARM).fit([{"alarm": True}, {"thief": False}], iterations=1)


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([{"alarm": True}, {"alarm": True, "thief": False, "quake": False}], "example 1: no values"),
        ([{"alarm": "false"}], "must be True, False or None"),
        ([{"alarm(X)": True}], "is not ground"),
        ({"alarm": True}, "a list of dicts"),
        ([{}], "no example has any evidence"),
        ("evidence(alarm).\n---\nevidence(alarm, yes).", "seen.ev:3: only facts such as"),
        ("evidence(alarm).\n---\n\nevidence(alarm", "seen.ev:4: syntax error"),
    ],
)
def test_bad_examples_are_named(load, tmp_path, examples, message):
    if isinstance(text := examples, str):
        (examples := tmp_path / "seen.ev").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        load(ALARM).fit(examples)


def test_a_program_without_t_has_nothing_to_learn(load):
    with pytest.raises(InputError, match="nothing to learn"):
        load("0.5::a.").fit([{"a": True}])
