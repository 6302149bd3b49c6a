"""PyBullet behind the topics and the action of a real camera and robot."""

import array
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from slotpush.core.errors import SlotpushError, require
from slotpush.core.setup import Setup
from slotpush.planner.waypoints import table_pose
from slotpush.sim.env import TabletopEnv
from slotpush_msgs.action import Push
from slotpush_ros import messages, parameters, spinning, waypoints
from slotpush_ros.camera import SENSOR_QOS, image_topic
from slotpush_ros.settings import setting

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
HEARTBEAT = 0.2  # s


@dataclass(frozen=True)
class Settings:
    setup: str = setting("", "The setup file. Its calibration places the camera and the robot's frame.")
    library: str = setting("", "A library file, for your own objects.")
    task: str = setting("place", "Any task of the simulator, such as place, rearrange or pose.")
    look: str = setting("plain", "plain or randomized.")
    robot: str = setting("pusher", "pusher or panda.")
    gui: bool = setting(False, "Open PyBullet's window.")
    push_action: str = setting("push", "The name of the action to serve.")
    frame_rate: float = setting(10.0, "Frames a second.", (0.1, 60.0))
    # These take effect at once.
    seed: int = setting(0, "The scene that ~/reset lays.", (0, 2**31))
    push_time: float = setting(1.0, "Seconds that a push lasts.", (0.0, 600.0))


class SimulatorNode(Node):
    def __init__(self) -> None:
        super().__init__("simulator")
        parameters.declare(self, Settings)
        settings = parameters.read(self, Settings)
        require(settings.setup, "Set the `setup` parameter to the setup file that the planner has.")
        self._setup = Setup.load(settings.setup)
        waypoints.require_robot(self._setup)
        assert self._setup.calibration is not None
        self._calibration = self._setup.calibration
        self._env = TabletopEnv(
            settings.task,
            library=settings.library or None,
            look=settings.look,
            robot=settings.robot,
            frames="raw",
            setup=self._setup,
            render_mode="human" if settings.gui else None,
        )
        self._raw = self.create_publisher(*image_topic(self, False), SENSOR_QOS)
        self._jpeg = self.create_publisher(*image_topic(self, True), SENSOR_QOS)
        self._lens = self.create_publisher(CameraInfo, "camera_info", SENSOR_QOS)
        self._goal = self.create_publisher(Image, "~/goal_image", LATCHED)
        self._busy, self._tick = False, spinning.Ticker(self)
        self._lay()
        self.create_timer(1 / settings.frame_rate, self._publish_frame)
        self.create_service(Trigger, "~/reset", self._reset)
        self.create_service(Trigger, "~/truth", self._truth)
        ActionServer(
            self,
            Push,
            settings.push_action,
            self._execute,
            goal_callback=self._consider,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    def _header(self) -> Header:
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=self._calibration.camera_pose.child)

    def _lay(self) -> None:
        self._observation, self._info = self._env.reset(seed=self.get_parameter("seed").value)
        self._goal.publish(messages.image(self._observation["goal"], self._header()))

    def _publish_frame(self) -> None:
        """Nothing moves between pushes, so the last rendering is still what the camera sees."""
        header, frame, lens = self._header(), self._observation["image"], self._calibration.intrinsics
        info = CameraInfo(header=header, width=lens.width, height=lens.height, distortion_model=lens.model)
        info.k, info.d, info.r = lens.matrix.ravel(), list(lens.distortion), np.eye(3).ravel()
        info.p = np.insert(lens.matrix, 3, 0, axis=1).ravel()
        self._lens.publish(info)
        if self._raw.get_subscription_count():
            self._raw.publish(messages.image(frame, header))
        if self._jpeg.get_subscription_count():
            data = array.array("B", cv2.imencode(".jpg", frame[..., ::-1])[1].tobytes())
            self._jpeg.publish(CompressedImage(header=header, format="rgb8; jpeg compressed bgr8", data=data))

    def _reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._busy:
            response.message = "A push is under way."
        else:
            self._lay()
            response.success = True
        return response

    def _truth(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        """For scoring: whether the task is solved, and the true poses in the table frame."""
        truth = {key: np.asarray(self._info[key]).tolist() for key in ("objects", "poses", "goal_poses")}
        response.success, response.message = self._info["is_success"], json.dumps(truth)
        return response

    def _consider(self, _: Push.Goal) -> GoalResponse:
        busy, self._busy = self._busy, True
        return GoalResponse.REJECT if busy else GoalResponse.ACCEPT

    async def _execute(self, handle: Any) -> Push.Result:
        try:
            result = await self._push(handle)
        except SlotpushError as error:
            result = Push.Result(message=str(error))
        finally:
            self._busy = False
        if result.outcome == Push.Result.DONE:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return result

    async def _push(self, handle: Any) -> Push.Result:
        """The stroke itself is instant, and comes last, so a canceled push moves nothing."""
        start, end = self._on_table(handle.request)
        began, duration, said = time.monotonic(), self.get_parameter("push_time").value, -np.inf
        while (elapsed := time.monotonic() - began) < duration and not handle.is_cancel_requested:
            if elapsed - said >= HEARTBEAT:
                handle.publish_feedback(Push.Feedback(phase="approach"))
                said = elapsed
            await self._tick()
        if handle.is_cancel_requested:
            return Push.Result(message="Canceled.")
        if min(start[2], end[2]) < max(part.height for part in self._env.table.physics.parts):
            self._observation, _, _, _, self._info = self._env.step(np.array([*start[:2], *end[:2]]))
            if self._info["blocked"]:
                return Push.Result(outcome=Push.Result.UNREACHABLE, message="Out of reach, or on an object.")
        return Push.Result(outcome=Push.Result.DONE)

    def _on_table(self, request: Push.Goal) -> np.ndarray:
        """The stroke's two ends, (2, 3)."""
        table, tool = table_pose(self._setup), self._setup.pusher.tool_frame
        require(
            (request.header.frame_id, request.tool_link) == (table.parent, tool),
            f"It is for `{request.tool_link}` in `{request.header.frame_id}`, but this robot moves `{tool}` "
            f"in `{table.parent}`.",
        )
        ends = [request.descend.position, request.push.position]
        return table.inverse().apply([(end.x, end.y, end.z) for end in ends])


def _serve(interrupted: Callable[[], bool]) -> None:
    spinning.spin_until(SimulatorNode(), interrupted)


def main() -> None:
    spinning.run(_serve)
