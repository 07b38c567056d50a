"""ABLkit 1.0's side of BDD-OIA, with its cache on. It reads task.json and writes answers.json."""

import json
import time
from pathlib import Path

import numpy as np
from ablkit.data.structures import ListData
from ablkit.reasoning import KBBase, Reasoner


class Driving(KBBase):
    def logic_forward(self, seen):
        stop = 1 in seen[3:9]
        return (
            not stop and 1 in seen[:3],
            stop,
            1 in seen[9:12] and 1 not in seen[15:18],
            1 in seen[12:15] and 1 not in seen[18:],
        )


def surprise(example, candidates, candidate_idxs, results):
    return -np.log(np.where(candidates, example.pred_prob, 1 - example.pred_prob)).sum(1)


def main() -> None:
    task = json.loads(Path("task.json").read_text())
    probs, (most, more) = np.array(task["probs"]), task["settings"]
    reasoner = Reasoner(Driving([0, 1]), surprise, max_revision=most, require_more_revision=more)
    data = ListData(
        X=[[None]] * len(probs),
        Y=[tuple(actions) for actions in task["actions"]],
        pred_prob=list(probs),
        pred_pseudo_label=(probs > 0.5).astype(int).tolist(),
    )
    start = time.perf_counter()
    labellings = reasoner.batch_abduce(data)
    answers = {"seconds": time.perf_counter() - start, "labellings": labellings}
    Path("answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main()
