"""Networks and scikit-learn models behind one interface."""

from abl_logic.learning.abl_model import ABLModel, MultiLabelABLModel
from abl_logic.learning.basic_nn import BasicNN, MultiLabelBasicNN, MultiLabelClassificationDataset
from abl_logic.learning.networks import cnn, mlp
from abl_logic.learning.recipe import Recipe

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
