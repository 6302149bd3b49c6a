"""Plans -> a moving arm. It needs only the base install; each driver needs its own extra."""

from slotpush.planner.waypoints import Waypoint
from slotpush.robot.blocking import run
from slotpush.robot.drivers import open_arm, open_camera
from slotpush.robot.interfaces import Arm, Camera, Frame, Unreachable
from slotpush.robot.loop import Result

__all__ = ["Arm", "Camera", "Frame", "Result", "Unreachable", "Waypoint", "open_arm", "open_camera", "run"]
