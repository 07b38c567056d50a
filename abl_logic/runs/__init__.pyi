from .predict import Prediction as Prediction
from .run import Example as Example
from .run import Run as Run
