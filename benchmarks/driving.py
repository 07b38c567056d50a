"""Abduction on BDD-OIA's 21 attributes, beside ABLkit with its cache on."""

import numpy as np

from abl_logic import load_kb
from benchmarks.harness import Row, comparison, data, fastest, once, sized
from benchmarks.inputs import ABLKIT, ablkit_batch
from examples import driving

# max_revision and require_more_revision. Only (-1, 21) is exact, and it tries 3**21 labellings a frame.
SETTINGS = {"its example's settings": (3, 3), "its defaults": (-1, 0)}


def surprise(probs, labellings):
    return -np.log(np.where(labellings, probs, 1 - probs)).sum(-1)


def ablkit(probs, actions, most, more):
    from ablkit.reasoning import KBBase, Reasoner

    class Driving(KBBase):
        def logic_forward(self, seen):
            stop, left = 1 in seen[3:9], 1 in seen[9:12] and 1 not in seen[15:18]
            return not stop and 1 in seen[:3], stop, left, 1 in seen[12:15] and 1 not in seen[18:]

    def distance(example, candidates, indices, results):
        return surprise(example.pred_prob, candidates)

    reasoner = Reasoner(Driving([0, 1]), distance, max_revision=most, require_more_revision=more)
    batch = ablkit_batch(probs, map(tuple, actions.tolist()), (probs > 0.5).astype(int).tolist())
    return once(lambda: reasoner.batch_abduce(batch))


@comparison
def abduce():
    """The strict rules, under a network that has seen 200 labelled frames. The features are simulated."""
    kb, frames = load_kb("driving", constants={"exceptions": 0}), driving.read(data("bdd_oia"), "train", 0)
    network = driving.learn(kb, frames[:200], 60, 0, use_supervised_data=True)
    # Under its defaults, ABLkit would try all 3**21 revisions of a frame whose actions are impossible.
    frames = frames[200:][~frames.Y[200:, :2].all(1)][: sized(200, 1000)]
    probs, count = network.predict_proba(X=frames.X[:, 0]).astype(float), len(frames)
    seconds, labellings = fastest(lambda: [each.labels[0][0] for each in kb.abduce(probs[:, None], frames.Y)])
    for name, settings in SETTINGS.items():
        theirs, found = ABLKIT.call(ablkit, probs, frames.Y, *settings)
        costs = [surprise(row, each) if each else np.inf for row, each in zip(probs, found, strict=True)]
        excess = costs - surprise(probs, labellings)
        assert excess.min() > -1e-6, "ABLkit found a likelier labelling than ours"
        size, peer = f"{count:,} frames", f"ABLkit, {name}"
        yield Row("a frame", size, seconds / count, "s", peer, theirs / count)
        yield Row("as likely as ours", size, "", "%", peer, np.mean(excess < 1e-6))
