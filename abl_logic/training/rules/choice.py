"""The one place that says who learns what a knowledge base leaves open."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from abl_logic.training.rules.hypotheses import HypothesisLearner
from abl_logic.training.rules.learned import RuleLearner
from abl_logic.training.rules.modes.learner import ModeLearner
from abl_logic.training.schedule import Schedule

if TYPE_CHECKING:
    from abl_logic.training.loop import Steps


def rule_learner(steps: "Steps", schedule: Schedule, say: Callable[[str], None]) -> RuleLearner | None:
    if steps.method.kb.hypotheses:
        return HypothesisLearner(steps, schedule, say)
    if steps.method.kb.declarations.modes:
        return ModeLearner(steps, schedule, say)
    return None
