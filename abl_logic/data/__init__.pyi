from .evaluation import BaseMetric as BaseMetric
from .evaluation import ReasoningMetric as ReasoningMetric
from .evaluation import SymbolAccuracy as SymbolAccuracy
from .inputs import Inputs as Inputs
from .sources import load_classes as load_classes
from .sources import load_dataset as load_dataset
from .structures import ListData as ListData
