"""The vectors of the items that an encoder saw last.

A table's distinct cells are encoded once. This spares the same work when a cell comes again in
another table: in the next piece of a file, in the sample that a guard took, or in a later request.
"""

import threading
from collections import OrderedDict
from collections.abc import Hashable

import numpy as np

_MOST_ITEMS = 10_000  # some 40 MB


class RecentViews:
    def __init__(self) -> None:
        self._views: OrderedDict[Hashable, np.ndarray] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> np.ndarray | None:
        return self._views.get(key)

    def add(self, key: Hashable, views: np.ndarray) -> None:
        with self._lock:
            self._views[key] = views.copy()
            if len(self._views) > _MOST_ITEMS:
                self._views.popitem(last=False)
