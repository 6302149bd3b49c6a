"""What every goal gives the search: a function from poses (C, K, 3) to metres (C,). Costs add up."""

from collections.abc import Callable

import numpy as np

Cost = Callable[[np.ndarray], np.ndarray]

FINISH_BONUS = 0.03  # m; the worth of not needing another push


def with_bonus(metres: np.ndarray, width: float) -> np.ndarray:
    """Adds a soft step near zero, so that the search prefers finishing to getting almost there."""
    return metres + FINISH_BONUS * metres / (metres + width)
