"""True labels in training: some of the examples' own, or a labelled set that joins every segment."""

import numpy as np

from abl_logic.data.inputs import Inputs
from abl_logic.data.labels import label_field, pack_labels
from abl_logic.data.list_data import ListData
from abl_logic.data.packed import Packed, Rows
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.learning import ABLModel


def known_labels(kb: KnowledgeBase, data: ListData, ratio: float, seed: int) -> Packed:
    """The true labels of a seeded share of the examples. Evaluation still sees them all."""
    if not 0 <= ratio <= 1:
        raise InputError(f"labeled_ratio is a share from 0 to 1, not {ratio}")
    if data.raw("gt_pseudo_label") is None:
        raise InputError("use_supervised_data needs true labels, but gt_pseudo_label is None")
    hidden = np.random.default_rng(seed).permutation(len(data))[round(ratio * len(data)) :]
    known = {
        g: rows.holding(rows.values.copy()) for g, rows in pack_labels(kb, data, "gt_pseudo_label").items()
    }
    for rows in known.values():
        rows.values[hidden] = -1
    return label_field(kb, len(data), known.copy)


def joined(model: ABLModel, segment: ListData, labelled: ListData) -> ListData:
    """The inputs and targets of both, ready for `model.train`."""
    first, second, targets = model.targets(segment), model.targets(labelled), {}
    soft = segment.raw("abduced_soft_label") is not None
    for group, rows in first.items():
        given = model.certain(group, second[group].flat()) if soft else second[group].flat()
        counts = np.concatenate([rows.counts, second[group].counts])
        targets[group] = Rows.from_flat(np.concatenate([rows.flat(), given]), counts)
    lengths = np.concatenate([segment.inputs.lengths, labelled.inputs.lengths])
    pool = [*segment.inputs.flat(), *labelled.inputs.flat()]
    both = ListData(X=Inputs(pool, Rows.from_flat(np.arange(len(pool)), lengths).values))
    setattr(both, "abduced_soft_label" if soft else "abduced_idx", Packed(len(lengths), targets.copy))
    return both
