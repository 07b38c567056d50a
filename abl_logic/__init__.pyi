from .errors import AblError as AblError
from .errors import BudgetError as BudgetError
from .errors import InputError as InputError
from .errors import KnowledgeError as KnowledgeError
from .errors import SetupError as SetupError
