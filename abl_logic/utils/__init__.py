"""The helpers that ABLkit's scripts import."""

from abl_logic.utils.cache import Cache, abl_cache
from abl_logic.utils.distances import (
    avg_confidence_dist,
    confidence_dist,
    hamming_dist,
    rejection_dist,
    similarity_dist,
)
from abl_logic.utils.lists import flatten, reform_list, tab_data_to_tuple, to_hashable
from abl_logic.utils.logger import ABLLogger, print_log

__all__ = [
    "ABLLogger",
    "Cache",
    "abl_cache",
    "avg_confidence_dist",
    "confidence_dist",
    "flatten",
    "hamming_dist",
    "print_log",
    "reform_list",
    "rejection_dist",
    "similarity_dist",
    "tab_data_to_tuple",
    "to_hashable",
]
