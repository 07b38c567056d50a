"""QuaPy with its defaults, but for fewer epochs of QuaNet."""

import numpy as np
from quapy.method import aggregative, meta

from benchmarks.quantify_quapy import SOONER, EmbeddingLogistic
from benchmarks.wide import inputs


def quantify(rows: int, name: str):
    features, labels, bags = inputs.shifted_bags(rows)

    def estimate():
        classifier = EmbeddingLogistic(np.eye(20))
        if name == "QuaNet":
            fitted = meta.QuaNet(classifier, sample_size=100, device="cpu", **SOONER)
        else:
            fitted = getattr(aggregative, "KDEyML" if name == "KDEy" else name)(classifier)
        fitted.fit(features, labels)
        return np.mean([fitted.predict(bag) for bag in bags], 0)

    return estimate
