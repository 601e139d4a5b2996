"""Names for the array types in signatures, and a matrix product that keeps to one thread."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Audio = NDArray[np.float32]
Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def product_on_this_thread(rows: Floats, matrix: Floats) -> Floats:
    """Return `rows @ matrix`, for a caller whose own threads already fill the cores.

    `@` would wake BLAS's threads, which then spin between calls and take the cores from the work.
    """
    return np.vecdot(rows[:, None], np.ascontiguousarray(matrix.T))
