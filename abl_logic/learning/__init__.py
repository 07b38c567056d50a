"""Networks and scikit-learn models behind one interface."""

from .abl_model import ABLModel, MultiLabelABLModel
from .basic_nn import BasicNN, MultiLabelBasicNN, MultiLabelClassificationDataset

__all__ = [
    "ABLModel",
    "BasicNN",
    "MultiLabelABLModel",
    "MultiLabelBasicNN",
    "MultiLabelClassificationDataset",
]
