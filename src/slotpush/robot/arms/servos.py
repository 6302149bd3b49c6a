"""Joints that are told their goals many times a second: LeRobot's, and those of a user's own driver."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Protocol, TypeVar

import numpy as np

from slotpush.core.errors import SlotpushError, require
from slotpush.robot.arms.paths import Trajectory

TRIES = 3  # a servo bus drops a packet now and then
CHECK_EVERY = 5  # steps; a reading takes far longer than a command, which needs no answer
MAX_LAG = 0.35  # rad behind the path; any more, and something is in the way
# A hobby servo rests short of its goal under load. So the goal is moved by what is missing.
TRIMS = 3
MAX_TRIM = 0.1  # rad
ARRIVED, NEAR = 0.003, 0.05  # rad: good enough to trim no more, and to go on
YIELDS = 0.5  # the share of a trim that a free joint follows, at the least
STILL, POLL, POLLS = 0.002, 0.06, 15  # at rest: rad between two readings this many seconds apart

T = TypeVar("T")


class Servos(Protocol):
    """Positions are in radians or metres. It may also have `relax`, which turns the motors off.

    Simulated ones have `simulate(seconds)`, which lets that much of their own time pass.
    """

    def joint_positions(self) -> Sequence[float] | Mapping[str, float]: ...

    def set_joint_positions(self, positions: list[float]) -> None: ...


class ServoJoints:
    one_turn = True

    def __init__(self, servos: Servos, names: Sequence[str]) -> None:
        self._servos, self._names = servos, names
        self._trim, self._moving = np.zeros(len(names)), False
        # Ctrl-C in the middle of a packet leaves a servo library's port busy for good, and then no stop
        # gets through. So one thread owns the bus, and it is not the one that signals interrupt.
        self._bus = ThreadPoolExecutor(1, "servo bus")

    def read(self) -> np.ndarray:
        return self._call(self._read)

    def play(self, trajectory: Trajectory, stopped: threading.Event) -> None:
        def send(goal: np.ndarray) -> None:
            if not stopped.is_set():  # asked on the bus's thread, so that nothing follows a `hold`
                self._moving = True
                self._servos.set_joint_positions(goal.tolist())

        # After a delay the path goes on from where it was, and does not hurry to catch up.
        for step, period in enumerate(np.diff(trajectory.times)):
            angles, began = trajectory.angles[step + 1], time.monotonic()
            if step % CHECK_EVERY == 0:
                self._require_within(angles - self.read(), MAX_LAG)
            self._call(send, angles + self._trim)
            self._wait(period, began)
            if stopped.is_set():
                return
        self._arrive(trajectory.angles[-1], lambda goal: self._call(send, goal), stopped)

    def hold(self) -> None:
        def hold() -> None:
            if self._moving:
                self._servos.set_joint_positions((self._read() + self._trim).tolist())
                self._moving = False

        self._call(hold)

    def relax(self) -> None:
        """Turn the motors off, so that a person can guide the arm."""
        self._call(self._servos.relax)  # type: ignore[attr-defined]

    @property
    def relaxes(self) -> bool:
        return hasattr(self._servos, "relax")

    def close(self) -> None:
        self._bus.shutdown()

    def _arrive(self, end: np.ndarray, send: Callable[[np.ndarray], None], stopped: threading.Event) -> None:
        """Make up for sag. A joint that does not follow has met something, and is not left pressing on it."""
        trim, first = self._trim, end - self._rest()
        missing = first
        for _ in range(TRIMS):
            if not ARRIVED < np.abs(missing).max() <= MAX_TRIM or stopped.is_set():
                break
            trim = np.clip(trim + missing, -MAX_TRIM, MAX_TRIM)
            send(end + trim)
            missing = end - self._rest()
        if stopped.is_set():
            return
        self._require_within(missing, NEAR)
        added = trim - self._trim
        blocked = (np.abs(missing) > ARRIVED) & ((first - missing) * added <= YIELDS * added**2)
        self._trim = np.where(blocked, self._trim, trim)
        if blocked.any():
            send(end - blocked * missing + self._trim)
        self._moving = False

    def _read(self) -> np.ndarray:
        given: Any = self._servos.joint_positions()
        wanted = f"`joint_positions` must give a finite number for each of {', '.join(self._names)}"
        try:
            angles = np.array([given[n] for n in self._names] if isinstance(given, Mapping) else given, float)
        except (KeyError, TypeError, ValueError) as error:
            raise SlotpushError(f"{wanted}, not {given!r:.200}.") from error
        require(
            angles.shape == (len(self._names),) and np.isfinite(angles).all(),
            f"{wanted}, not {given!r:.200}.",
        )
        require(
            np.abs(angles).max() < 4 * np.pi,
            f"`joint_positions` gave {given!r:.200}. Give radians, not degrees.",
        )
        return angles

    def _wait(self, seconds: float, since: float) -> None:
        if hasattr(self._servos, "simulate"):
            self._servos.simulate(seconds)
        else:
            time.sleep(max(0.0, since + seconds - time.monotonic()))

    def _rest(self) -> np.ndarray:
        angles = self.read()
        for _ in range(POLLS):
            self._wait(POLL, time.monotonic())
            before, angles = angles, self.read()
            if np.abs(angles - before).max() <= STILL:
                break
        return angles

    def _require_within(self, missing: np.ndarray, limit: float) -> None:
        worst = int(np.abs(missing).argmax())
        if abs(missing[worst]) > limit:
            raise OSError(
                f"The joint {self._names[worst]} is {np.degrees(abs(missing[worst])):.0f} degrees from "
                "where it was sent. Is something in its way, or is the arm's power off?"
            )

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        for _ in range(TRIES - 1):
            with suppress(ConnectionError):
                return self._bus.submit(function, *arguments).result()
        return self._bus.submit(function, *arguments).result()
