"""Images and a goal -> a safe push. It needs onnxruntime, and neither torch nor a simulator.

Axis letters in shapes: B batch, C candidate pushes, K objects, D numbers in a slot, P outline points.
"""

from slotpush.core.geometry import Push
from slotpush.core.setup import KeepOut
from slotpush.planner.goal import Goal, Target
from slotpush.planner.perception.scene import SeenObject
from slotpush.planner.plan import Code, Plan
from slotpush.planner.planner import Planner

__all__ = ["Code", "Goal", "KeepOut", "Plan", "Planner", "Push", "SeenObject", "Target"]
