"""Zoo beside ABLkit with its example's settings: the same splits, forests and rules."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from abl_logic import load_kb
from benchmarks.harness import Row, agree, comparison, data, sized
from benchmarks.inputs import ABLKIT
from examples import zoo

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


def ablkit(animals, kinds, seed):
    """Its accuracy before and after. Its example has Z3 count the broken rules; here Python does."""
    from ablkit.bridge import SimpleBridge
    from ablkit.data.evaluation import SymbolAccuracy
    from ablkit.learning import ABLModel
    from ablkit.reasoning import KBBase, Reasoner

    class BrokenRules(KBBase):
        def logic_forward(self, labels, inputs):
            kind, animal = labels[0], dict(zip(zoo.COLUMNS, inputs[0], strict=True))
            broken = [animal[trait] != value for trait, value in REQUIRED[kind].items()]
            return int(sum([*broken, animal["milk"] and kind != MAMMAL, animal["feathers"] and kind != BIRD]))

    def examples(members):
        return [[animals[at]] for at in members], [[kinds[at]] for at in members], [0] * len(members)

    labelled, unlabelled, test = zoo.split(kinds, seed)
    forest = RandomForestClassifier(random_state=seed).fit(animals[labelled], kinds[labelled])
    before, kb = (
        forest.score(animals[test], kinds[test]),
        BrokenRules([*range(len(REQUIRED))], use_cache=False),
    )
    bridge = SimpleBridge(ABLModel(forest), Reasoner(kb), [SymbolAccuracy()])
    bridge.train(examples(unlabelled), examples(labelled), loops=3, segment_size=len(unlabelled))
    return before, forest.score(animals[test], kinds[test])


@comparison
def accuracy():
    """Kinds of animal right, from one labelled animal of each kind and the rules."""
    kb, (animals, kinds), seeds = load_kb("zoo"), zoo.read(data("zoo/zoo.data")), range(sized(5, 20))
    their_start, theirs = np.mean([ABLKIT.call(ablkit, animals, kinds, seed) for seed in seeds], 0)
    before, after = zip(*(zoo.learn(kb, animals, kinds, seed) for seed in seeds), strict=True)
    agree(np.mean([each["symbol_accuracy"] for each in before]), their_start, atol=1e-9)
    size = f"{len(seeds)} splits"
    yield Row("with no rules", size, their_start, "%")
    for what, key in ("after learning", "symbol_accuracy"), ("and corrected", "corrected_symbol_accuracy"):
        yield Row(what, size, np.mean([each[key] for each in after]), "%", ABLKIT.name, theirs)
