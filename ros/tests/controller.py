"""A Panda in PyBullet behind a stand-in for ros2_control's manager and trajectory controller."""

import threading
import time
from pathlib import Path

import numpy as np
import pybullet_data
import rclpy
from control_msgs.action import FollowJointTrajectory
from controller_manager_msgs.msg import ControllerState
from controller_manager_msgs.srv import ListControllers
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from slotpush.core.tool import Tool
from slotpush.robot import Frame
from slotpush.sim.robots.urdf_robot import UrdfRobot
from slotpush_ros.messages import seconds
from slotpush_ros.spinning import Ticker

URDF = Path(pybullet_data.getDataPath(), "franka_panda", "panda.urdf")
JOINTS = [f"panda_joint{n}" for n in range(1, 8)]
TOOL, TIP, PARK = "panda_link8", [0, 0, 0.1], [1.5, -0.3, 0, -2.4, 0, 2.1, 0]
PERIOD = 0.04  # s
NAME, KIND = "scaled_joint_trajectory_controller", "ur_controllers/ScaledJointTrajectoryController"


class Controller:
    """It has a DDS participant of its own, and it is the table's camera too."""

    def __init__(self, env):
        self.env, self.lock, self._closed = env, threading.Lock(), False
        self.lay(0)
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._node = node = rclpy.create_node("controller", context=self._context)
        self._states = node.create_publisher(JointState, "/joint_states", 1)
        node.create_subscription(JointTrajectory, f"/{NAME}/joint_trajectory", self._accept, 1)
        node.create_service(ListControllers, "/controller_manager/list_controllers", self._list)
        self._ticker, action = Ticker(node), f"/{NAME}/follow_joint_trajectory"
        ActionServer(
            node,
            FollowJointTrajectory,
            action,
            self._execute,
            goal_callback=self._consider,
            cancel_callback=self._cancel,
        )
        node.create_timer(PERIOD, self._tick)
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def lay(self, seed):
        with self.lock:
            self.seen, self.info = self.env.reset(seed=seed)
            base, radius = self.env.setup.calibration.table_pose.inverse(), self.env.setup.pusher.radius
            self.robot = UrdfRobot(self.env.table.physics, URDF, base, JOINTS, TOOL, TIP, Tool(radius), PARK)
            self.received, self.active, self.talking, self._path = [], True, True, None
            self._goal, self.preempts, self.fault, self.cancels = None, True, "", 0
            self.scaling, self.losses, self.short = 1.0, 0, 0.0
        time.sleep(3 * PERIOD)

    def read(self):
        with self.lock:
            return Frame(self.env.table.frame())

    def close(self):
        self._closed = True
        self._thread.join()
        self._node.destroy_node()
        self._context.shutdown()

    def _spin(self):
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self._node)
        while not self._closed:
            executor.spin_once(0.1)

    def _list(self, _, answer):
        claimed = [f"{joint}/position" for joint in JOINTS]
        answer.controller = [
            ControllerState(name="joint_trajectory_controller", state="inactive", type=KIND),
            ControllerState(
                name="fingers", state="active", type=KIND, claimed_interfaces=["finger/position"]
            ),
            ControllerState(name=NAME, state="active", type=KIND, claimed_interfaces=claimed)
            if self.active
            else ControllerState(name=NAME, state="inactive", type=KIND),
        ]
        return answer

    def _consider(self, goal):
        busy = self._goal is not None and not self.preempts
        return GoalResponse.ACCEPT if self.active and not busy else GoalResponse.REJECT

    def _cancel(self, handle):
        if handle is self._goal:
            self.cancels += 1
            self._path = None
        return CancelResponse.ACCEPT

    async def _execute(self, handle):
        """With no tolerances set, a goal succeeds when its time is over, wherever the arm is."""
        self._goal = handle
        self._accept(handle.request.trajectory)
        while self._goal is handle and self._moving() and not self.fault:
            await self._ticker()
        result = FollowJointTrajectory.Result()
        if self._goal is not handle:
            result.error_code, result.error_string = -1, "Preempted."
        elif self.fault:
            self._path, result.error_code, result.error_string = None, -4, self.fault
        self._goal = None if self._goal is handle else self._goal
        if result.error_code:
            handle.abort()
        else:
            handle.canceled() if handle.is_cancel_requested else handle.succeed()
        return result

    def _accept(self, message):
        """The checks are those for which the real controller drops a trajectory."""
        times = [0, *(seconds(point.time_from_start) for point in message.points)]
        assert sorted(message.joint_names) == JOINTS and (np.diff(times) > 0).all()
        assert all(len(point.positions) == len(point.velocities) == len(JOINTS) for point in message.points)
        assert not any(message.points[-1].velocities)
        self.received.append(message)
        angles = np.array([point.positions for point in message.points])[:, np.argsort(message.joint_names)]
        if self.losses:
            self.losses -= 1
        elif self.active:
            with self.lock:
                self._path, self._clock = (times, np.vstack([self.robot.read(), angles]).T), 0.0

    def _moving(self):
        return self._path is not None and self._clock < self._path[0][-1]

    def _tick(self):
        with self.lock:
            if self._moving():
                self._clock += PERIOD * self.scaling
                goal = np.array([np.interp(self._clock, self._path[0], row) for row in self._path[1]])
                self.robot.command(goal)
            self.robot.advance(PERIOD)
            angles = (self.robot.read() - self.short).tolist()
        if self.talking:  # in another order, and with a joint that is not the arm's, as real ones are
            self._states.publish(JointState(name=["finger", *JOINTS[::-1]], position=[0.0, *angles[::-1]]))
