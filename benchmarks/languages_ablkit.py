"""ABLkit 1.0's side of benchmarks.languages: probabilities and results in, seconds and log-probabilities out."""

import json
import sys
import time

import numpy as np
from ablkit.data.structures import ListData
from ablkit.reasoning import KBBase, Reasoner

from benchmarks.formulas_ablkit import SYMBOLS, Formula


class Addition(KBBase):
    def logic_forward(self, digits):
        return sum(
            (a + b) * 10**place for place, (a, b) in enumerate(zip(digits[3::-1], digits[:3:-1], strict=True))
        )


def main(task: str) -> None:
    kb = Formula(SYMBOLS) if task == "formula" else Addition(list(range(10)))
    values, (probs, results) = kb.pseudo_label_list, json.load(sys.stdin)
    examples = ListData()
    examples.X, examples.Y = [[None] * len(each) for each in probs], results
    examples.pred_prob = [np.array(each) for each in probs]
    examples.pred_pseudo_label = [[values[at] for at in each.argmax(1)] for each in examples.pred_prob]
    start = time.perf_counter()
    found = Reasoner(kb).batch_abduce(examples)
    seconds = time.perf_counter() - start
    chosen = [
        [row[values.index(label)] for row, label in zip(*pair, strict=True)]
        for pair in zip(probs, found, strict=True)
    ]
    print(json.dumps([seconds, [np.log(each).sum() for each in chosen]]))


if __name__ == "__main__":
    main(sys.argv[1])
