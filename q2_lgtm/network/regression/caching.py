"""Caches of large arrays that are freed as soon as their owner is."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from weakref import WeakMethod

CACHED_CELLS = 20_000_000  # 160 MB of floats for each cache
FEWEST_CACHED = 8


def cached_method(method: Callable, n_cells: int) -> Any:
    """Keeps the latest results, which have about `n_cells` each. Holding the bound method itself
    would make a cycle, and gigabytes would wait for the garbage collector."""
    weak: Any = WeakMethod(method)
    size = max(CACHED_CELLS // max(n_cells, 1), FEWEST_CACHED)
    return lru_cache(size)(lambda *key: weak()(*key))
