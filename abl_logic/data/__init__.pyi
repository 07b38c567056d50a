from .inputs import Inputs as Inputs
from .list_data import ListData as ListData
from .metrics import BaseMetric as BaseMetric
from .metrics import ReasoningMetric as ReasoningMetric
from .metrics import SymbolAccuracy as SymbolAccuracy
from .sources import load_classes as load_classes
from .sources import load_dataset as load_dataset
