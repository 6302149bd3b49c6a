"""An object to a pose.

Twins may take each other's targets, so `assignment.py` matches and tests all targets together, and
`search/costs.py` holds their cost.
"""

import math
from dataclasses import dataclass

from slotpush.core.errors import require
from slotpush.planner.goals.arguments import Which, check_number, check_object

POSITION_TOLERANCE = 0.01
ANGLE_TOLERANCE = 0.17
POSITION_TOLERANCES = (0.001, 0.5)
ANGLE_TOLERANCES = (0.01, math.pi)


def check_tolerances(position: float, angle: float | None) -> None:
    for name, value, (low, high), unit in (
        ("position", position, POSITION_TOLERANCES, "metres"),
        ("angle", ANGLE_TOLERANCE if angle is None else angle, ANGLE_TOLERANCES, "radians"),
    ):
        check_number(value, f"The {name} tolerance")
        require(
            low <= value <= high, f"The {name} tolerance is {value}; it must be {low} to {high:.3g} {unit}."
        )


@dataclass(frozen=True)
class Target:
    """Where one object should go. `object` is a library name, or an entry from `Planner.observe`."""

    object: Which
    x: float
    y: float
    yaw: float | None = None  # None: any angle will do
    position_tolerance: float = POSITION_TOLERANCE
    angle_tolerance: float = ANGLE_TOLERANCE

    def __post_init__(self) -> None:
        check_object(self.object, "a Target")
        for name, value in ("x", self.x), ("y", self.y), ("yaw", 0 if self.yaw is None else self.yaw):
            check_number(value, f"A Target's `{name}`")
        check_tolerances(self.position_tolerance, self.angle_tolerance)
