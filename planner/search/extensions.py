"""A user's own costs and dynamics. What they return is checked, and a mistake names the function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slotpush.core.errors import SlotpushError, require
from slotpush.planner.goals.cost import Cost
from slotpush.planner.perception.scene import SeenObject
from slotpush.planner.search.dynamics import Dynamics

CostFactory = Callable[[Sequence[SeenObject]], Cost]
DynamicsFactory = Callable[[Sequence[SeenObject], float], Callable[[np.ndarray, np.ndarray], np.ndarray]]


def own_cost(factory: CostFactory, objects: Sequence[SeenObject]) -> Cost:
    cost = _made(factory, "cost", objects)
    return lambda poses: (
        _checked(cost(poses.copy()), poses.shape[:1], factory, "cost") if len(poses) else np.zeros(0)
    )


def own_dynamics(factory: DynamicsFactory, objects: Sequence[SeenObject], pusher_radius: float) -> Dynamics:
    step = _made(factory, "dynamics", objects, pusher_radius)

    def dynamics(poses: np.ndarray, pushes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        after = (
            _checked(step(poses.copy(), pushes.copy()), poses.shape, factory, "dynamics")
            if len(poses)
            else poses
        )
        return after.astype(poses.dtype), np.zeros(poses.shape[:2])

    return dynamics


def _name(factory: object) -> str:
    return f"`{getattr(factory, '__qualname__', None) or repr(factory)}`"


def _made(factory: Callable[..., Any], kind: str, *arguments: Any) -> Callable[..., Any]:
    function = factory(*arguments)
    require(
        callable(function),
        f"The {kind} {_name(factory)} must return a function, not {type(function).__name__}.",
    )
    return function


def _checked(result: Any, shape: tuple[int, ...], factory: object, kind: str) -> np.ndarray:
    try:
        values = np.asarray(result, float)
    except (TypeError, ValueError) as error:
        raise SlotpushError(f"The {kind} {_name(factory)} returned no array of numbers.") from error
    require(
        values.shape == shape, f"The {kind} {_name(factory)} returned the shape {values.shape}, not {shape}."
    )
    require(np.isfinite(values).all(), f"The {kind} {_name(factory)} returned NaN or infinity.")
    return values
