"""The test's own node. It stands between the simulator's camera and the planner, and can play a robot."""

import json
import time
from collections import deque

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.action import ActionClient, ActionServer, CancelResponse
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_srvs.srv import Trigger

from slotpush_msgs.action import Arrange, Push
from slotpush_ros.camera import SENSOR_QOS
from slotpush_ros.demo_node import DemoNode
from slotpush_ros.spinning import Ticker


class Bench(DemoNode):
    def __init__(self):
        super().__init__()
        self.mend()
        self._tick, self.arrange = Ticker(self), ActionClient(self, Arrange, "slotpush/arrange")
        self._frames = self.create_publisher(Image, "relayed", SENSOR_QOS)
        self.create_subscription(Image, "image", self._relay, SENSOR_QOS)
        jpegs = self.create_publisher(CompressedImage, "relayed/compressed", SENSOR_QOS)
        self.create_subscription(CompressedImage, "image/compressed", lambda m: jpegs.publish(m), SENSOR_QOS)
        infos = self.create_publisher(CameraInfo, "relayed_info", SENSOR_QOS)
        self.create_subscription(CameraInfo, "camera_info", lambda m: infos.publish(self.info(m)), SENSOR_QOS)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        ActionServer(self, Push, "scripted", self._serve, cancel_callback=lambda _: CancelResponse.ACCEPT)

    def mend(self):
        """`frame` and `info` change a message on its way; a frame that becomes None is lost."""
        self.frame = self.info = lambda message: message
        self.delay, self._queue = 0.0, deque()
        # The scripted robot answers with `outcomes` in turn. After those it works on until it is canceled.
        self.outcomes, self.orders, self.canceled = [], [], 0
        self.feedback, self.diagnostics = [], {}

    def configure(self, **values):
        state = self.call(GetState, "slotpush/get_state").current_state.label
        for label in {"active": ["deactivate", "cleanup"], "inactive": ["cleanup"]}.get(state, []):
            assert self.transition(label)
        self.set("slotpush", **values)
        return self.transition("configure") and self.transition("activate")

    def transition(self, label):
        return self.call(ChangeState, "slotpush/change_state", transition=Transition(label=label)).success

    def start(self, goal):
        self.feedback = []
        return self.send(self.rearrange, goal, lambda message: self.feedback.append(message.feedback.code))

    def result(self, goal):
        return self.finish(self.start(goal)).result

    def truth(self):
        answer = self.call(Trigger, "simulator/truth")
        return {"solved": answer.success} | {k: np.array(v) for k, v in json.loads(answer.message).items()}

    def idle(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end, "time to pass")

    def _relay(self, message):
        self._queue.append((time.monotonic(), message))
        while self._queue and time.monotonic() - self._queue[0][0] >= self.delay:
            if (changed := self.frame(self._queue.popleft()[1])) is not None:
                self._frames.publish(changed)

    def _on_diagnostics(self, message):
        self.diagnostics = {status.name: status for status in message.status}

    async def _serve(self, handle):
        self.orders.append(handle.request)
        if self.outcomes:
            outcome = self.outcomes.pop(0)
            handle.succeed() if outcome == Push.Result.DONE else handle.abort()
            return Push.Result(outcome=outcome, message="Protective stop.")
        while not handle.is_cancel_requested:
            handle.publish_feedback(Push.Feedback(phase="push"))
            await self._tick()
        self.canceled += 1
        handle.canceled()
        return Push.Result()
