"""Images and a goal -> a safe push. It needs onnxruntime, and neither torch nor a simulator.

Axis letters in shapes: B batch, C candidate pushes, K objects, D numbers in a slot, P outline points.
"""

from slotpush.core.geometry import Push
from slotpush.core.setup import KeepOut
from slotpush.planner.goal import Goal
from slotpush.planner.goals.graspable import Graspable
from slotpush.planner.goals.inside import Inside
from slotpush.planner.goals.target import Target
from slotpush.planner.perception.scene import SeenObject
from slotpush.planner.plan import Code, Grasp, Plan
from slotpush.planner.planner import Planner

__all__ = [
    "Code",
    "Goal",
    "Grasp",
    "Graspable",
    "Inside",
    "KeepOut",
    "Plan",
    "Planner",
    "Push",
    "SeenObject",
    "Target",
]
