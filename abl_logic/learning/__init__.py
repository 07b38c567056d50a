"""Networks and scikit-learn models behind one interface."""

from abl_logic.learning.abl_model import ABLModel, MultiLabelABLModel
from abl_logic.learning.basic_nn import BasicNN, MultiLabelBasicNN
from abl_logic.learning.information import information_share
from abl_logic.learning.networks import cnn, mlp
from abl_logic.learning.recipe import Recipe
from abl_logic.learning.torch_dataset import (
    ClassificationDataset,
    MultiLabelClassificationDataset,
    PredictionDataset,
    RegressionDataset,
)

__all__ = [
    "ABLModel",
    "BasicNN",
    "ClassificationDataset",
    "MultiLabelABLModel",
    "MultiLabelBasicNN",
    "MultiLabelClassificationDataset",
    "PredictionDataset",
    "Recipe",
    "RegressionDataset",
    "cnn",
    "information_share",
    "mlp",
]
