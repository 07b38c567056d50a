"""ABLkit 1.0's side of Zoo, with its example's settings. It reads task.json and writes scores.json.

Its example has Z3 count the broken rules; plain Python counts them here.
"""

import json
from pathlib import Path

import numpy as np
from ablkit.bridge import SimpleBridge
from ablkit.data.evaluation import SymbolAccuracy
from ablkit.learning import ABLModel
from ablkit.reasoning import KBBase, Reasoner
from sklearn.ensemble import RandomForestClassifier

MAMMAL, BIRD = 0, 1
REQUIRED = [
    {"milk": 1, "backbone": 1, "breathes": 1},
    {"feathers": 1, "eggs": 1, "backbone": 1, "breathes": 1, "legs": 2, "tail": 1},
    {"backbone": 1, "breathes": 1, "tail": 1},
    {"aquatic": 1, "toothed": 1, "backbone": 1, "breathes": 0, "fins": 1, "legs": 0, "tail": 1},
    {"eggs": 1, "aquatic": 1, "backbone": 1, "breathes": 1, "legs": 4},
    {"eggs": 1, "backbone": 0, "legs": 6},
    {"backbone": 0},
]


class BrokenRules(KBBase):
    def __init__(self, columns):
        super().__init__(list(range(len(REQUIRED))), use_cache=False)
        self.columns = columns

    def logic_forward(self, labels, inputs):
        kind, animal = labels[0], dict(zip(self.columns, inputs[0], strict=True))
        broken = [animal[trait] != value for trait, value in REQUIRED[kind].items()]
        return int(sum([*broken, animal["milk"] and kind != MAMMAL, animal["feathers"] and kind != BIRD]))


def main() -> None:
    task = json.loads(Path("task.json").read_text())
    animals, kinds = np.array(task["animals"]), np.array(task["kinds"])

    def examples(members):
        return [[animals[i]] for i in members], [[kinds[i]] for i in members], [0] * len(members)

    scores = {"before": [], "after": []}
    for seed, (labelled, unlabelled, test) in enumerate(task["splits"]):
        forest = RandomForestClassifier(random_state=seed).fit(animals[labelled], kinds[labelled])
        scores["before"].append(forest.score(animals[test], kinds[test]))
        bridge = SimpleBridge(ABLModel(forest), Reasoner(BrokenRules(task["columns"])), [SymbolAccuracy()])
        bridge.train(examples(unlabelled), examples(labelled), loops=3, segment_size=len(unlabelled))
        scores["after"].append(forest.score(animals[test], kinds[test]))
    Path("scores.json").write_text(json.dumps(scores))


if __name__ == "__main__":
    main()
