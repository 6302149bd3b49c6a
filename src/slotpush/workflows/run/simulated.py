"""The `sim` drivers: a camera and an arm at a table in PyBullet, laid out as the setup file says."""

import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import numpy as np

from slotpush.core.errors import require
from slotpush.core.formats.schema import Number, OpenSection, Section, one_of, within
from slotpush.core.setup import MAX_OBJECTS, Setup, read_driver
from slotpush.planner.waypoints import Waypoint, positions, table_pose
from slotpush.robot import Arm, Camera, Frame
from slotpush.robot.arms.paths import Trajectory
from slotpush.robot.arms.settings import ArmSettings
from slotpush.robot.sections import beside
from slotpush.sim.env import TabletopEnv
from slotpush.sim.rendering.fixtures import painted
from slotpush.sim.rendering.randomization import LOOKS
from slotpush.sim.robots.urdf_robot import UrdfRobot

LARGEST = 0.18  # an object's radius, as a share of the workspace's shorter side
CONTROL_PERIOD = 1 / 60  # s
SETTLING = 0.3  # s for the joints to come to rest at a path's end
LANDED = "The simulated tip has come down on an object."
STOPPED = "The arm was stopped before the end of its path."


class _CellKeys(Section):
    """The `camera` section describes the whole simulated table."""

    driver: str
    objects: Annotated[int, within(1, MAX_OBJECTS)] = 3
    seed: Annotated[int, within(0, 2**32)] = 0
    library: str | None = None
    look: Annotated[str, one_of(LOOKS)] = "plain"
    speedup: Annotated[Number, within(0.1, 1000)] = 5


class _RodKeys(Section):
    driver: str


class _AnyKeys(OpenSection):
    driver: str
    urdf: str | None = None


class SimulatedCell:
    """One table, which the camera and the arm of a setup file share. It is also the camera."""

    def __init__(self, setup_file: Path) -> None:
        keys, self.setup = read_driver(_CellKeys, setup_file, "camera"), Setup.load(setup_file)
        self.speedup, library = keys.speedup, keys.library and beside(setup_file, keys.library)
        require(
            keys.look == "plain" or self.setup.calibration,
            f"{setup_file}, camera: the look `{keys.look}` needs a calibration to place the camera.",
        )
        self.robot: UrdfRobot | None = None
        self.fixtures = [one for one in self.setup.fixtures if not one.contact]  # the table has its walls
        frames = "raw" if self.setup.calibration else "rectified"
        self.env = TabletopEnv("pose", "all", library, 1, keys.look, frames=frames, setup=self.setup)
        parts = np.random.default_rng(keys.seed).permutation(np.array(self.env.library, object))
        largest = LARGEST * 2 * self.setup.workspace.half.min()
        names = [part.name for part in parts if part.radius <= largest] or [part.name for part in parts]
        options = {"objects": np.resize(names, keys.objects).tolist()}
        arranged = self._with_fixtures(self.env.reset(seed=keys.seed, options=options)[0]["goal"])
        self.arranged_view = SimpleNamespace(read=lambda: Frame(arranged))  # the camera that `snapshot` reads

    def read(self) -> Frame:
        image = self._with_fixtures(self.env.table.frame())
        if self.robot is not None and self.setup.calibration is not None:
            image = self.robot.drawn(image, self.setup.calibration)
        return Frame(image, taken=time.monotonic())

    def _with_fixtures(self, image: np.ndarray) -> np.ndarray:
        return painted(image, self.fixtures, self.setup.workspace, self.setup.calibration)


class _Rod:
    """A pusher with no arm, which reaches everywhere."""

    def __init__(self, cell: SimulatedCell) -> None:
        self._cell, self._stopped = cell, threading.Event()

    def follow(self, waypoints: Sequence[Waypoint]) -> None:
        self._stopped.clear()
        table, setup = self._cell.env.table, self._cell.setup
        points = table_pose(setup).inverse().apply(positions(waypoints))
        low = (setup.pusher.push_height + setup.pusher.travel_height) / 2
        for (start, end), waypoint in zip(pairwise(points), waypoints[1:], strict=True):
            # Nothing looks during a move, so it is waited out first and then made as far as it got.
            seconds = max(float(np.linalg.norm(end - start)) / waypoint.speed / self._cell.speedup, 1e-6)
            began = time.monotonic()
            stopped = self._stopped.wait(seconds)
            share = min(1, (time.monotonic() - began) / seconds) if stopped else 1
            stroke = np.r_[start[:2], start[:2] + share * (end - start)[:2]]
            if max(start[2], end[2]) < low:
                table.robot.stroke(stroke)
            if stopped:
                raise InterruptedError(STOPPED)
            if end[2] < low < start[2] and table.lands(np.r_[end[:2], points[-1, :2]]):
                warnings.warn(LANDED, stacklevel=1)
                return

    def park(self) -> None:
        """The rod never shows."""

    def stop(self) -> None:
        self._stopped.set()


class _Joints:
    """The motors of an arm from a URDF."""

    def __init__(self, robot: UrdfRobot, speedup: float) -> None:
        self._robot, self._speedup = robot, speedup

    def read(self) -> np.ndarray:
        return self._robot.read()

    def play(self, trajectory: Trajectory, stopped: threading.Event) -> None:
        (times, angles), began = trajectory, time.monotonic()
        for now in np.arange(0, times[-1] + SETTLING, CONTROL_PERIOD):
            if stopped.wait(max(0, began + now / self._speedup - time.monotonic())):
                return
            self._robot.command(np.array([np.interp(now, times, joint) for joint in angles.T]))
            self._robot.advance(CONTROL_PERIOD)
        for link in self._robot.touched:
            warnings.warn(f"The simulated arm's `{link}` has touched something.", stacklevel=1)
        if self._robot.landings:
            warnings.warn(LANDED, stacklevel=1)

    def hold(self) -> None:
        """Simulated time passes only in `play`."""

    def close(self) -> None:
        """The table outlives the arm."""


_open_cells: dict[Path, SimulatedCell] = {}


@contextmanager
def _shared_cell(setup_file: Path) -> Iterator[SimulatedCell]:
    key = setup_file.resolve()
    if key in _open_cells:
        yield _open_cells[key]
        return
    cell = _open_cells[key] = SimulatedCell(setup_file)
    try:
        with closing(cell.env):
            yield cell
    finally:
        del _open_cells[key]


@contextmanager
def open_camera(setup_file: Path) -> Iterator[Camera]:
    with _shared_cell(setup_file) as cell:
        yield cell


@contextmanager
def open_arm(setup_file: Path) -> Iterator[Arm]:
    require(
        read_driver(_AnyKeys, setup_file, "camera").driver == "sim",
        f"{setup_file}: a `sim` arm moves nothing that this camera sees. Make both drivers `sim`.",
    )
    with _shared_cell(setup_file) as cell:
        jointed = read_driver(_AnyKeys, setup_file, "arm").urdf is not None
        if not jointed:
            read_driver(_RodKeys, setup_file, "arm")
        arm = _urdf_arm(setup_file, cell) if jointed else _Rod(cell)
        for fixture in cell.fixtures:  # only now, since an arm from a URDF first clears the table
            cell.env.table.physics.fix(fixture)
        yield arm


def _urdf_arm(setup_file: Path, cell: SimulatedCell) -> Arm:
    setup = cell.setup
    table = setup.calibration and setup.calibration.table_pose
    require(
        table,
        "The setup does not say where this arm stands. Use the calibration of the real cell, or have "
        "`slotpush init --camera sim --arm sim --urdf ...` make one up.",
    )
    assert table
    settings = ArmSettings.read(setup_file, setup, table.parent)
    arm, pusher = settings.kinematics, setup.pusher
    root = (arm.base @ table).inverse()
    mount = arm.urdf, root, arm.joints, pusher.tool_frame or "", arm.tip, pusher.tool, settings.motion.park
    cell.robot = UrdfRobot(cell.env.table.physics, *mount)
    return settings.drive(_Joints(cell.robot, cell.speedup), setup)
