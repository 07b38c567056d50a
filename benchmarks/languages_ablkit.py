"""ABLkit 1.0's side of benchmarks.languages: probabilities and results in, times out."""

import json
import signal
import sys
import time

import numpy as np
from ablkit.data.structures import ListData
from ablkit.reasoning import KBBase, Reasoner

from benchmarks.formulas_ablkit import SYMBOLS, Formula

PATIENCE = 3  # seconds an example; a formula can take it minutes


class Addition(KBBase):
    def logic_forward(self, digits):
        return sum(
            (a + b) * 10**place for place, (a, b) in enumerate(zip(digits[3::-1], digits[:3:-1], strict=True))
        )


def abduce(reasoner: Reasoner, probs: np.ndarray, result: float) -> tuple[float, float | None]:
    """The seconds taken, and the log-probability of its labelling unless it was cut short."""
    values, example = reasoner.kb.pseudo_label_list, ListData()
    example.X, example.Y, example.pred_prob = [[None] * len(probs)], [result], [probs]
    example.pred_pseudo_label = [[values[at] for at in probs.argmax(1)]]
    start = time.perf_counter()
    signal.alarm(PATIENCE)
    try:
        (labels,) = reasoner.batch_abduce(example)
    except KeyboardInterrupt:
        return PATIENCE, None
    signal.alarm(0)
    seconds = time.perf_counter() - start
    return seconds, np.log([row[values.index(label)] for row, label in zip(probs, labels, strict=True)]).sum()


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    reasoner = Reasoner(Formula(SYMBOLS) if sys.argv[1] == "formula" else Addition(list(range(10))))
    print(
        json.dumps(
            [
                abduce(reasoner, np.array(probs), result)
                for probs, result in zip(*json.load(sys.stdin), strict=True)
            ]
        )
    )
