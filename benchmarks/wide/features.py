"""Every feature, with its size and its peer."""

from typing import NamedTuple


class Feature(NamedTuple):
    name: str
    size: int
    unit: str
    workload: str  # module:function, in this package
    arguments: tuple = ()
    peer: str | None = None
    tolerance: float | None = None  # within which the two sides' answers must agree, if they should


LANGUAGES = ("ASP", "Prolog", "Python")
ABX_TASKS = {
    "one frame an item": (300, {"dim": 24}),
    "DTW, BY context": (400, {"contexts": 6, "dim": 48, "frames": 8}),
    "ACROSS speaker": (300, {"contexts": 3, "speakers": 4, "speaker_is": "across"}),
    "with constraints": (300, {"contexts": 6, "constraint": "different"}),
}

LOADING = [
    *(Feature(f"load {each}", 1000, "labellings", "logic:load", (each,)) for each in ("ASP", "Prolog")),
    Feature("load Python", 1000, "labellings", "logic:load", ("Python",), "ABLkit"),
    Feature("load `.sympy`", 50, "variables", "logic:load", ("sympy",)),
    Feature("load OWL", 50, "classes", "logic:load", ("OWL",)),
]
QUERIES = [
    *(
        Feature(f"`abduce`, {each}, {engine}", 100, "examples", "logic:abduce", (each, engine), "ABLkit", 0)
        for engine in ("compiled", "solver")
        for each in LANGUAGES
    ),
    Feature("`abduce(k=8)`", 100, "examples", "logic:abduce", ("ASP", "compiled", 8)),
    *(Feature(f"`{each}`", 100, "examples", "logic:query", (each,)) for each in ("marginals", "sample")),
    Feature("`marginals`, solver", 100, "examples", "logic:query", ("marginals", "solver")),
    Feature("`marginals`, mixed lengths and facts", 100, "examples", "logic:mixed_lengths"),
    Feature(
        "`log_prob` and gradient, 3-digit sums", 100, "examples", "logic:log_prob", (3,), "DeepLog", 0.05
    ),
    Feature("`SemanticLoss`, 40 clauses", 100, "examples", "logic:semantic_loss", (40,), "KLay", 0.01),
    *(
        Feature(f"`{each}`, one at a time", 100, "examples", "logic:query", (each,))
        for each in ("deduce", "consistent", "count")
    ),
    Feature("`query(...).deduce()`", 100, "examples", "logic:query", ("batch",)),
]
BRIDGES = [
    *(
        Feature(f"bridge, `{method}`, {form}", 2000, "examples", "training:bridge", (method, form), peer)
        for method, peer in {
            "posterior": None,
            "abl": "ABLkit",
            "a3bl": "ABLkit",
            "verification": "ABLkit",
        }.items()
        for form in ("tensors", "nested lists")
    ),
    Feature("bridge, a tenth labelled", 2000, "examples", "training:bridge", ("abl", "labelled")),
    Feature("bridge, multi-label", 2000, "examples", "training:multi_label"),
    Feature("bridge, scikit-learn", 2000, "examples", "training:scikit", (), "ABLkit"),
    Feature("`bridge.test`", 2000, "examples", "training:evaluate", (), "ABLkit"),
]
COMMANDS = [
    *(
        Feature(f"`abl-logic {each}`", 2000, "examples", "training:on_a_run", (each,))
        for each in ("train", "predict", "report")
    ),
    *(
        Feature(f"`abl-logic {each}`", 5, "digits", "training:on_long_addition", (each,))
        for each in ("check", "abduce", "explain")
    ),
]
ANALYSIS = [
    *(
        Feature(f"ABX, {name}", items, "items", "analysis:abx", (options,), "fastabx", 1e-4)
        for name, (items, options) in ABX_TASKS.items()
    ),
    *(
        Feature(each, 1000, "rows", "analysis:quantify", (each,), "QuaPy", 0.05)
        for each in ("CC", "PCC", "ACC", "PACC", "EMQ", "DyS", "KDEy")
    ),
    Feature("QuaNet", 1000, "rows", "analysis:quantify", ("QuaNet",), "QuaPy"),
    Feature("`estimate_prevalence`", 1000, "results", "analysis:symbol_prevalence"),
    *(
        Feature(f"concepts, {each}", 400, "images", "analysis:concepts", (each,))
        for each in ("exhaustive", "heuristic", "simultaneous", "abduced")
    ),
    *(
        Feature(f"concepts, {each}", 5, "images", "analysis:concepts", (each,))
        for each in ("occlusion", "explain")
    ),
]
FEATURES = [*LOADING, *QUERIES, *BRIDGES, *COMMANDS, *ANALYSIS]
