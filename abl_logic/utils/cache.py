"""Remembering what a knowledge base's own search method returned."""

from collections import OrderedDict
from collections.abc import Callable
from copy import deepcopy
from functools import wraps
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """The latest values of a method `func(kb, pseudo_label, y, x, ...)`, for one knowledge base.

    The key is `kb.key_func` of the labels and of the result, and the arguments after `x`.
    """

    def __init__(self, func: Callable[..., T]) -> None:
        self.func, self.hits, self.misses = func, 0, 0
        self.cache_dict: OrderedDict[Any, T] = OrderedDict()

    def init_cache(self, obj: Any) -> None:
        self.key_func, self.max_size = obj.key_func, obj.cache_size

    def clear_cache(self) -> None:
        self.cache_dict.clear()

    def get_from_dict(self, obj: Any, *args: Any) -> T:
        key = (*map(self.key_func, args[:2]), *args[3:])
        if key in self.cache_dict:
            self.hits += 1
            self.cache_dict.move_to_end(key)
            return deepcopy(self.cache_dict[key])
        self.misses += 1
        value = self.func(obj, *args)
        self.cache_dict[key] = deepcopy(value)
        if self.max_size is not None and len(self.cache_dict) > self.max_size:
            self.cache_dict.popitem(last=False)
        return value


def abl_cache() -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Give such a method a `Cache` in each knowledge base that has `use_cache` and does not read `x`."""

    def decorate(method: Callable[..., T]) -> Callable[..., T]:
        def call(kb: Any, *args: Any) -> T:
            if not kb.use_cache or getattr(kb, "reads_inputs", False):
                return method(kb, *args)
            caches = vars(kb).setdefault("_abl_caches", _Caches())
            if method not in caches:
                caches[method] = Cache(method)
                caches[method].init_cache(kb)
            return caches[method].get_from_dict(kb, *args)

        return wraps(method)(call)

    return decorate


class _Caches(dict[Callable[..., Any], Cache[Any]]):
    def __reduce__(self) -> tuple[Any, ...]:
        return _Caches, ()  # A decorated method cannot be pickled, so a copy starts empty.
