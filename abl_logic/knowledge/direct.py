"""`log_prob` for one plain tensor, with as little Python as possible between it and the sweep."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.diagram.engine import DiagramEngine
from abl_logic.knowledge.autograd import with_gradient
from abl_logic.knowledge.probabilities import SLACK
from abl_logic.knowledge.space import Examples

if TYPE_CHECKING:
    from abl_logic.knowledge.base import KnowledgeBase


def direct_log_prob(
    kb: "KnowledgeBase", probs: Any, results: Any, log: bool, loss: bool = False
) -> torch.Tensor | None:
    """What `kb.log_prob` gives or, as a `loss`, minus its mean; None for anything unusual or wrong."""
    if type(probs) is not torch.Tensor or probs.dtype not in (torch.float32, torch.float64):
        return None
    if len(kb.groups) > 1 or kb.priors or kb.declarations.shows or kb.reads_inputs:
        return None
    numbers = probs.numpy(force=True)
    if numbers.ndim < 2 or not numbers.size:
        return None
    shape, (columns,) = numbers.shape[1:], kb.groups.values()
    if shape in kb.flat_shapes:
        length = 1
    elif shape[1:] == (len(columns),):
        length = shape[0]
    else:
        return None
    space = kb.space(length)
    if results is None:
        routes = space.unobserved
    elif getattr(results, "shape", ())[:1] == numbers.shape[:1] or (
        type(results) is list and len(results) == len(numbers)
    ):
        free = np.empty((len(numbers), space.layout.scored), dtype=np.int32)
        free.fill(FREE)
        routes = space.route(Examples(len(free), results, None, None, kb.limits.budget, known=free))
    else:
        return None
    _, engine, given = routes[0]
    if len(routes) > 1 or not isinstance(engine, DiagramEngine) or not engine.lockstep:
        return None
    rows = np.ascontiguousarray(numbers.reshape(len(numbers), -1))
    taken, totals, derivatives = engine.lockstep.totals(
        rows, given, log=bool(log), bits=not kb.concepts, most=SLACK + (not log)
    )
    if not taken:
        return None
    value, factor = (np.array(-totals.sum() / len(totals)), -1 / len(totals)) if loss else (totals, 1)
    return with_gradient(value, [probs], [(None, derivatives.reshape(numbers.shape))], factor)
