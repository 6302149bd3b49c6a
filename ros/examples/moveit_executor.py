"""An executor for MoveIt 2. NOT RUN: it has met neither MoveIt nor a robot, so read it before you use it.

    python moveit_executor.py --ros-args -p group:=ur_manipulator -p park:=[0.0,-0.5,0.3]

`park` is where the tip is out of the camera's view, in the frame of the pushes. Keep it above the travel
height. Every leg is a straight line. All are planned before any is executed, so a partial path moves nothing.
A cancel, a timeout, Ctrl-C and SIGTERM each ask MoveIt to stop the arm. SIGKILL cannot.
"""

import copy
import math
import time
from collections.abc import Callable
from itertools import pairwise

import rclpy
from geometry_msgs.msg import Point
from moveit_msgs.action import ExecuteTrajectory
from moveit_msgs.msg import MoveItErrorCodes, RobotState
from moveit_msgs.srv import GetCartesianPath, GetPositionFK
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import String

from slotpush_msgs.action import Push
from slotpush_ros import spinning

STEP = 0.005  # m between a path's points
JUMP = 5.0  # a joint step this many times the mean one ends a path
SLOWEST = 4.0  # a leg may take this many times its planned duration, as under a pendant's speed slider
STOP_TIME = 2.0  # s to wait for MoveIt to confirm a stop


class Abandoned(Exception):
    """The push cannot go on."""


class MoveItExecutor(Node):
    def __init__(self) -> None:
        super().__init__("moveit_executor")
        self.group = self.declare_parameter("group", rclpy.Parameter.Type.STRING).value
        self.park = self.declare_parameter("park", rclpy.Parameter.Type.DOUBLE_ARRAY).value
        self.travel_speed = self.declare_parameter("travel_speed", 0.1).value
        self.timeout = self.declare_parameter("timeout", 10.0).value  # s for each answer of MoveIt's
        if not self.group or len(self.park or ()) != 3:
            raise SystemExit("Set the parameters `group` and `park`.")
        self.locate = self.create_client(GetPositionFK, "compute_fk")
        self.cartesian = self.create_client(GetCartesianPath, "compute_cartesian_path")
        self.run = ActionClient(self, ExecuteTrajectory, "execute_trajectory")
        # Canceling execute_trajectory does not stop the arm in every MoveIt release. This topic does.
        self.events = self.create_publisher(String, "trajectory_execution_event", 1)
        self.busy = self.leaving = False
        self.tick = spinning.Ticker(self)
        ActionServer(self, Push, "push", self.execute, goal_callback=self.consider, cancel_callback=self.stop)

    def consider(self, _: Push.Goal) -> GoalResponse:
        ready = self.locate.service_is_ready() and self.cartesian.service_is_ready()
        if self.busy or self.leaving or not (ready and self.run.server_is_ready()):
            return GoalResponse.REJECT
        self.busy = True
        return GoalResponse.ACCEPT

    def stop(self, _: object = None) -> CancelResponse:
        self.events.publish(String(data="stop"))
        return CancelResponse.ACCEPT

    async def execute(self, handle) -> Push.Result:
        feedback = Push.Feedback(phase="moving")
        timer = self.create_timer(0.2, lambda: handle.publish_feedback(feedback), clock=spinning.STEADY)
        try:
            result = await self.push(handle)
        except Abandoned as cause:
            result = Push.Result(message=str(cause))
        except Exception:
            self.stop()
            raise
        finally:
            self.destroy_timer(timer)
            self.busy = False
        if result.outcome == Push.Result.DONE:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return result

    async def push(self, handle) -> Push.Result:
        goal, state = handle.request, RobotState(is_diff=True)
        asked = GetPositionFK.Request(header=goal.header, fk_link_names=[goal.tool_link], robot_state=state)
        found = await self.answer(self.locate.call_async(asked), handle)
        if found.error_code.val != MoveItErrorCodes.SUCCESS:
            return Push.Result(message=f"MoveIt cannot locate {goal.tool_link} in {goal.header.frame_id}.")
        here = found.pose_stamped[0].pose
        raised, parked = copy.deepcopy(here), copy.deepcopy(goal.lift)
        raised.position.z = max(here.position.z, goal.approach.position.z)  # a cancel may have left it low
        parked.position = Point(x=self.park[0], y=self.park[1], z=self.park[2])
        poses = [raised, goal.approach, goal.descend, goal.push, goal.lift, parked]
        speeds = [goal.speed, self.travel_speed, goal.speed, goal.speed, goal.speed, self.travel_speed]

        legs = []
        for pose, speed in zip(poses, speeds, strict=True):
            length = math.dist(*((p.position.x, p.position.y, p.position.z) for p in (here, pose)))
            if length < 1e-4 and pose.orientation == here.orientation:
                continue
            asking = self.cartesian.call_async(
                GetCartesianPath.Request(
                    header=goal.header,
                    start_state=state,
                    group_name=self.group,
                    link_name=goal.tool_link,
                    waypoints=[pose],
                    max_step=STEP,
                    jump_threshold=JUMP,
                    avoid_collisions=True,
                )
            )
            path = await self.answer(asking, handle)
            if path.error_code.val != MoveItErrorCodes.SUCCESS or path.fraction < 1:
                return Push.Result(outcome=Push.Result.UNREACHABLE, message="MoveIt found no whole path.")
            joints = path.solution.joint_trajectory
            if len(joints.points) < 2:  # it is there already
                continue
            if not is_timed(joints.points):
                return Push.Result(
                    message="MoveIt gave a path with no timing. Give every joint velocity and acceleration "
                    "limits in joint_limits.yaml."
                )
            slow_down(joints.points, length / speed)
            state, here = RobotState(is_diff=True), pose
            state.joint_state.name, state.joint_state.position = (
                joints.joint_names,
                joints.points[-1].positions,
            )
            legs.append(path.solution)

        for leg in legs:
            await self.move(leg, handle)
        return Push.Result(outcome=Push.Result.DONE)

    async def move(self, leg, handle) -> None:
        self.check(handle)
        sending, ending = self.run.send_goal_async(ExecuteTrajectory.Goal(trajectory=leg)), None
        try:
            sent = await self.answer(sending, handle)
            if not sent.accepted:
                raise Abandoned("MoveIt rejected the trajectory.")
            ending, planned = sent.get_result_async(), times(leg.joint_trajectory.points)[-1]
            code = (await self.answer(ending, handle, SLOWEST * planned)).result.error_code.val
        except Abandoned as cause:
            if await self.halt(sending, ending):
                raise
            raise Abandoned(f"{cause} MoveIt did not confirm the stop: the arm may be moving.") from None
        if code != MoveItErrorCodes.SUCCESS:
            raise Abandoned(f"MoveIt stopped with code {code}.")

    async def halt(self, sending, ending) -> bool:
        """Whether the leg is known to have ended. A stop is lost if it comes first, so it is repeated."""
        deadline = time.monotonic() + STOP_TIME
        while time.monotonic() < deadline:
            if sending.done():
                if not sending.result().accepted:
                    return True
                ending = ending or sending.result().get_result_async()
                if ending.done():
                    return True
            self.stop()
            await self.tick()
        sending.add_done_callback(self.stop)  # in case MoveIt wakes, and starts the leg
        return False

    async def answer(self, future, handle, longer: float = 0.0):
        deadline = time.monotonic() + self.timeout + longer
        while not future.done():
            self.check(handle)
            if time.monotonic() > deadline:
                raise Abandoned(f"MoveIt did not answer within {self.timeout + longer:.1f} s.")
            await self.tick()
        return future.result()

    def check(self, handle) -> None:
        if self.leaving or handle.is_cancel_requested:
            raise Abandoned("The executor was shut down." if self.leaving else "Canceled.")


def times(points: list) -> list[float]:
    return [Duration.from_msg(point.time_from_start).nanoseconds * 1e-9 for point in points]


def is_timed(points: list) -> bool:
    """After Humble, MoveIt cannot time a path without acceleration limits, and may yet report success."""
    return bool(points[-1].velocities) and all(a < b for a, b in pairwise(times(points)))


def slow_down(points: list, seconds: float) -> None:
    """Humble's Cartesian planner takes no speed. A leg from rest to rest peaks at twice its mean speed."""
    planned = times(points)
    factor = max(1.0, 2 * seconds / planned[-1])
    for point, moment in zip(points, planned, strict=True):
        point.time_from_start = Duration(seconds=moment * factor).to_msg()
        point.velocities = [value / factor for value in point.velocities]
        point.accelerations = [value / factor**2 for value in point.accelerations]


def serve(interrupted: Callable[[], bool]) -> None:
    node = MoveItExecutor()
    try:
        spinning.spin_until(node, interrupted)
    finally:  # MoveIt would finish the leg without this node
        node.leaving = True
        if node.busy:
            node.stop()
        deadline = time.monotonic() + 2 * STOP_TIME
        spinning.spin_until(node, lambda: not node.busy or time.monotonic() > deadline)


if __name__ == "__main__":
    spinning.run(serve)
