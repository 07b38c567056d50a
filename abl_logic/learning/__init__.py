"""Networks and scikit-learn models behind one interface."""

from .abl_model import ABLModel, MultiLabelABLModel
from .basic_nn import BasicNN, MultiLabelBasicNN, MultiLabelClassificationDataset
from .networks import cnn, mlp
from .recipe import Recipe

__all__ = [
    "ABLModel",
    "BasicNN",
    "MultiLabelABLModel",
    "MultiLabelBasicNN",
    "MultiLabelClassificationDataset",
    "Recipe",
    "cnn",
    "mlp",
]
