"""The two ways into ros2_control's trajectory controller, and finding the one that drives these joints."""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rclpy.duration import Duration
from trajectory_msgs.msg import JointTrajectory

from slotpush.robot.arms import joint_states
from slotpush.robot.arms.joint_states import POLL, JointStates

ACTION = "/follow_joint_trajectory"
TOPIC = "/joint_trajectory_controller/joint_trajectory"  # where a controller's name cannot be asked for
ANSWER = 2.0  # s for a controller to answer
SUCCEEDED = 4  # action_msgs/GoalStatus


class Topic:
    """It gives no verdict, and a message to a controller that is not active is dropped."""

    def __init__(self, node: Any, name: str) -> None:
        self.name, self._publisher = name, node.create_publisher(JointTrajectory, name, 1)

    def ready(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def send(self, trajectory: JointTrajectory) -> None:
        self._publisher.publish(trajectory)

    def finished(self) -> bool | None:
        return None

    def cancel(self) -> bool:
        return False

    def close(self) -> None:
        self._publisher.wait_for_all_acked(Duration(seconds=ANSWER))  # a stop may still be on its way


class Action:
    """FollowJointTrajectory. A goal names no tolerances, so those of the controller's own settings apply."""

    def __init__(self, node: Any, controller: str) -> None:
        from control_msgs.action import FollowJointTrajectory

        from slotpush.robot.arms.action_client import ThreadSafeClient

        self.name, self._goal = controller, FollowJointTrajectory.Goal
        self._client = ThreadSafeClient(node, FollowJointTrajectory, controller + ACTION)
        self._sent: list[Any] = []  # the futures of the last path and of the stop after it
        self._result: Any = None
        self._asked = 0.0

    def ready(self) -> bool:
        return bool(self._client.server_is_ready())

    def send(self, trajectory: JointTrajectory) -> None:
        """A controller that takes a goal drops the one before."""
        with self._client.asking:
            self._sent = [*self._sent[-1:], self._client.send_goal_async(self._goal(trajectory=trajectory))]
        self._result, self._asked = None, time.monotonic()
        for before in self._sent[:-1]:  # some take no goal while they have one, and must stop all the same
            self._sent[-1].add_done_callback(partial(_cancel_unless_replaced, before))

    def finished(self) -> bool | None:
        """Whether the last goal has succeeded. It raises if the controller has refused or dropped it."""
        if not self._sent[-1].done():
            if time.monotonic() - self._asked > ANSWER:
                raise ConnectionError(f"{self.name} did not answer within {ANSWER:g} s. Is it still running?")
            return False
        if not (handle := self._sent[-1].result()).accepted:
            raise OSError(
                f"{self.name} rejected the path. It is inactive, or its joints are not the URDF's. "
                "`ros2 control list_controllers` shows its state, and its log gives the reason."
            )
        with self._client.asking:
            self._result = self._result or handle.get_result_async()
        if not self._result.done():
            return False
        status, result = self._result.result().status, self._result.result().result
        if status != SUCCEEDED or result.error_code:
            reason = result.error_string or "it was cancelled, or another node commands the arm"
            raise OSError(f"{self.name} gave up the path, with the code {result.error_code}: {reason}")
        return True

    def cancel(self) -> bool:
        """The controller then holds its position. Gives whether the request was sent."""
        for sent in self._sent:
            sent.add_done_callback(_cancel)
        return True

    def close(self) -> None:
        """The node destroys the client."""


def _cancel(sent: Any) -> None:
    if sent.result().accepted:
        sent.result().cancel_goal_async()


def _cancel_unless_replaced(before: Any, sent: Any) -> None:
    if not sent.result().accepted:
        before.add_done_callback(_cancel)


def open_controller(states: JointStates, controller: str | None, topic: str | None) -> Topic | Action:
    """The one that the setup names, or else the active one that has claimed the joints."""
    if topic is None:
        try:
            controller = controller or _active(states)
        except ModuleNotFoundError as error:
            warnings.warn(
                f"ROS 2's {error.name} is not installed, so the active controller cannot be found, and paths "
                f"go to {TOPIC} with no acknowledgement. Install it, or set `topic` under `arm`.",
                stacklevel=1,
            )
    way = (
        Action(states.node, "/" + controller.removesuffix(ACTION).strip("/"))
        if controller
        else Topic(states.node, topic or TOPIC)
    )
    # With no controller manager, the time for discovery has been spent on waiting for one.
    if not _until(way.ready, joint_states.DISCOVERY if controller or topic else ANSWER):
        raise ConnectionError(
            f"No controller listens on {way.name}. Set `controller` under `arm`. These take paths: "
            f"{', '.join(_servers(states.node)) or 'none'}."
        )
    return way


def _active(states: JointStates) -> str | None:
    """Ask the controller manager in the joint states' namespace. None if there is none.

    No other is asked, because a second robot may have the same joint names.
    """
    import control_msgs.action  # noqa: F401  (without it, the answer is of no use)
    from controller_manager_msgs.srv import ListControllers

    space = ("/" + states.topic.lstrip("/")).rpartition("/")[0]
    client = states.node.create_client(ListControllers, f"{space}/controller_manager/list_controllers")
    if not _until(client.service_is_ready, joint_states.DISCOVERY):
        return None
    for _ in range(3):  # a request that is sent just after discovery may go unanswered
        if _until((answer := client.call_async(ListControllers.Request())).done, ANSWER):
            return f"{space}/{_claimant(answer.result().controller, states.names)}"
    raise ConnectionError(f"{space}/controller_manager does not answer. Set `controller` under `arm`.")


def _claimant(controllers: Sequence[Any], joints: Sequence[str]) -> str:
    """An interface is named joint/kind, after the name of another controller if it is chained to that."""
    for each in controllers:
        claimed = {part for interface in each.claimed_interfaces for part in interface.split("/")}
        if each.state == "active" and "trajectory" in each.type.lower() and claimed >= set(joints):
            return each.name
    listed = ", ".join(f"{each.name} ({each.state})" for each in controllers) or "none"
    raise ConnectionError(
        f"No active trajectory controller drives {', '.join(joints)}. The controllers are: {listed}. "
        "Activate one with `ros2 control switch_controllers`, or set `controller` under `arm`. A UR's is "
        "active only while its External Control program runs."
    )


def _servers(node: Any) -> list[str]:
    status = ACTION + "/_action/status"
    topics = (name for name, _ in node.get_topic_names_and_types())
    return [
        name.removesuffix(status) for name in topics if name.endswith(status) and node.count_publishers(name)
    ]


def _until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(POLL)
    return met
