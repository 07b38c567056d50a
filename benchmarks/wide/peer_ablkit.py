"""ABLkit 1.0. It tabulates (`GroundKB`, its fastest way) except where we are made to search."""

import logging

from ablkit import bridge as bridges
from ablkit import reasoning
from ablkit.data.evaluation import ReasoningMetric, SymbolAccuracy
from ablkit.data.structures import ListData
from ablkit.learning import ABLModel, BasicNN

from benchmarks.wide import inputs

logging.disable(logging.INFO)
DIGITS = list(range(10))
METHODS = {
    "abl": (bridges.SimpleBridge, reasoning.Reasoner),
    "a3bl": (bridges.A3BLBridge, reasoning.A3BLReasoner),
    "verification": (bridges.VerificationBridge, reasoning.VerificationReasoner),
}


class Searched(reasoning.KBBase):
    def logic_forward(self, labels):
        return inputs.spread(labels)


class Tabulated(reasoning.GroundKB):
    logic_forward = Searched.logic_forward


def load(labellings: int, language: str):
    return lambda: Tabulated(list(range(round(labellings ** (1 / 3)))), [3])


def abduce(examples: int, language: str, engine: str):
    _, results, probs = inputs.three_digits(examples)
    # With its cache, a search would know the batch by heart from the second call on.
    kb = Tabulated(DIGITS, [3]) if engine == "compiled" else Searched(DIGITS, use_cache=False)
    batch = ListData()
    batch.X, batch.Y, batch.pred_prob = [[None] * 3] * examples, results.tolist(), list(probs)
    batch.pred_pseudo_label = probs.argmax(2).tolist()

    def best():
        # Three more revisions than the fewest make its answer the exact one.
        return reasoning.Reasoner(kb, require_more_revision=3).batch_abduce(batch)

    return best


def make_bridge(method: str, model, kb):
    bridge_type, reasoner_type = METHODS[method]
    return bridge_type(ABLModel(model), reasoner_type(kb), [SymbolAccuracy(), ReasoningMetric(kb)])


def train_once(bridge, data, **options):
    # Given no validation data, it would test on the whole training set.
    bridge.train(data, val_data=[part[:2] for part in data], loops=1, **options)


def linear_model():
    return BasicNN(*inputs.linear_parts(), batch_size=192)


def bridge(examples: int, method: str, form: str):
    kb, data = Tabulated(DIGITS, [3]), inputs.as_lists(*inputs.readable_digits(examples))
    return lambda: train_once(make_bridge(method, linear_model(), kb), data, segment_size=64)


def evaluate(examples: int):
    data = inputs.as_lists(*inputs.readable_digits(examples))
    trained = make_bridge("abl", linear_model(), Searched(DIGITS))
    return lambda: trained.test(data)


def scikit(examples: int):
    from sklearn.naive_bayes import GaussianNB

    kb, (features, labels, results) = Tabulated(DIGITS, [3]), inputs.readable_digits(examples)
    data = inputs.as_lists(features.numpy(), labels, results)

    def train():
        model = GaussianNB().fit(features[:100].flatten(0, 1), labels[:100].flatten())
        train_once(make_bridge("abl", model, kb), data)

    return train
