from .answers import Answer as Answer
from .answers import Posterior as Posterior
from .answers import Ranked as Ranked
from .answers import Status as Status
from .base import KnowledgeBase as KnowledgeBase
from .load import load_kb as load_kb
from .query import Query as Query
from .semantic_loss import SemanticLoss as SemanticLoss
