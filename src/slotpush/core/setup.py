"""A user's table: the workspace, the camera, the pusher, and where the pusher must not go."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from slotpush.core.arm_calibration import MAX_TIP_ERROR, ArmCalibration
from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.images import Image, check_image, check_top_down
from slotpush.core.camera.rectification import IMAGE_SIZE, rectifier
from slotpush.core.errors import SlotpushError, require, require_within
from slotpush.core.formats.schema import (
    Number,
    Pair,
    Schema,
    Section,
    keys_of,
    located,
    parse,
    read_file,
    within,
)
from slotpush.core.tool import Tool
from slotpush.core.workspace import Workspace

RADIUS_RANGE = (0.0005, 0.03)
MAX_WIDTH = 0.3
PUSH_HEIGHT_RANGE = (0.001, 0.1)
TRAVEL_HEIGHT_RANGE = (0.02, 0.5)
SPEED_RANGE = (0.001, 0.25)  # any faster, and objects slide on when the pusher stops
OBJECT_HEIGHT_RANGE = (0.0, 0.15)
FRAME_AGE_RANGE = (0.01, 60.0)
MAX_REGIONS = 32
MAX_OBJECTS = 32  # on one table
MAX_COORDINATE = 2.0  # m; a region's side that lies farther out is a mistake of unit
NO_WALL = (9.0, 9.0, 10.0, 10.0)


@dataclass(frozen=True)
class KeepOut:
    """A rectangle of the table that neither the pusher nor a pushed object may enter."""

    x_min: float
    y_min: float
    x_max: float
    y_max: float

    def __post_init__(self) -> None:
        require(self.x_min < self.x_max and self.y_min < self.y_max, f"{self} needs each min below its max.")

    def check_on(self, workspace: Workspace, what: str = "The keep-out region") -> None:
        """Refuse a region in millimetres or in the robot's frame, which would guard nothing."""
        low, high = self.corners[[0, 2]]
        name = f"{what} at x: [{low[0]:g}, {high[0]:g}], y: [{low[1]:g}, {high[1]:g}]"
        require(
            np.abs([low, high]).max() <= MAX_COORDINATE,
            f"{name} reaches over {MAX_COORDINATE:g} m from the workspace's centre. Is it in millimetres? "
            "Give it in metres.",
        )
        require(
            (np.maximum(low, -high) <= workspace.half + 1e-9).all(),
            f"{name} lies wholly outside the {workspace.width:g} x {workspace.height:g} m workspace. Give it "
            "in metres from the workspace's centre, and not in the robot's frame. If it does stand beside "
            "the workspace, extend it to the workspace's edge.",
        )

    @property
    def corners(self) -> np.ndarray:
        x0, y0, x1, y1 = self.x_min, self.y_min, self.x_max, self.y_max
        return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])

    def distance(self, points: np.ndarray) -> np.ndarray:
        """From points (..., 2) to the rectangle; negative inside."""
        dx = np.maximum(self.x_min - points[..., 0], points[..., 0] - self.x_max)
        dy = np.maximum(self.y_min - points[..., 1], points[..., 1] - self.y_max)
        return np.hypot(np.maximum(dx, 0), np.maximum(dy, 0)) + np.minimum(np.maximum(dx, dy), 0)

    def crossed(self, start: np.ndarray, end: np.ndarray, margin: float) -> np.ndarray:
        """Whether the segments from `start` to `end` (..., 2) enter the rectangle, grown by `margin`."""
        low, high = self.corners[0] - margin, self.corners[2] + margin
        along = np.where(np.abs(end - start) < 1e-12, 1e-12, end - start)
        a, b = (low - start) / along, (high - start) / along
        return np.maximum(np.minimum(a, b).max(-1), 0) <= np.minimum(np.maximum(a, b).min(-1), 1)


@dataclass(frozen=True)
class Fixture(KeepOut):
    """Something that is fixed to the table. What is seen there is no object."""

    height: float = 0.0  # where it is not given, the camera measures it
    contact: bool = False  # objects may be pushed against it and along it, though the tool may not


def wall_bounds(walls: Sequence[KeepOut], least: int = 1) -> np.ndarray:
    """(W, 4), as the transition takes them. Up to `least` rows, it is filled with walls that lie far away."""
    bounds = [wall.corners[[0, 2]].ravel() for wall in walls]
    return np.array(bounds + [NO_WALL] * (least - len(walls)), np.float32)


@dataclass(frozen=True)
class Pusher:
    """The tool at the end of the arm. Lengths are in metres; heights are its tip's."""

    radius: float = 0.008
    tool_frame: str | None = None  # the robot's link at the tip; there is no safe guess
    push_height: float = 0.004  # this low, nothing topples
    travel_height: float = 0.1
    speed: float = 0.05  # m/s, during a stroke
    tip_error: float = 0.0  # how far the tip may be from where it is sent; it widens the landing clearance
    lifts: bool = True
    # The x and y at which a tip that cannot rise rests; by default a corner.
    home: Pair | None = None
    width: float | None = (
        None  # of a blade, which is twice `radius` thick. Without it the tool is a round rod
    )

    def __post_init__(self) -> None:
        require_within("The pusher's `radius`", self.radius, *RADIUS_RANGE, "metres")
        require_within("The pusher's `push_height`", self.push_height, *PUSH_HEIGHT_RANGE, "metres")
        require_within("The pusher's `travel_height`", self.travel_height, *TRAVEL_HEIGHT_RANGE, "metres")
        require_within("The pusher's `speed`", self.speed, *SPEED_RANGE, "metres a second")
        require_within("The pusher's `tip_error`", self.tip_error, 0, MAX_TIP_ERROR, "metres")
        if self.width is not None:
            require_within("The pusher's `width`", self.width, 2 * self.radius, MAX_WIDTH, "metres")
            require(self.lifts, "A blade must rise to turn between strokes, so `width` needs `lifts: true`.")
        require(
            self.push_height < self.travel_height,
            f"The pusher's travel_height ({self.travel_height} m) must be above its push_height "
            f"({self.push_height} m).",
        )

    @property
    def tool(self) -> Tool:
        return Tool(self.radius, self.width or 0.0)


@dataclass(frozen=True)
class Setup:
    workspace: Workspace = field(default_factory=Workspace)
    pusher: Pusher = Pusher()
    keep_out: tuple[KeepOut, ...] = ()
    calibration: Calibration | None = None
    object_height: float = 0.027  # the plane of top-down frames, and of all objects for a flat model
    max_frame_age: float = 1.0  # seconds
    fixtures: tuple[Fixture, ...] = ()

    def __post_init__(self) -> None:
        require_within("`object_height`", self.object_height, *OBJECT_HEIGHT_RANGE, "metres")
        require_within("`max_frame_age`", self.max_frame_age, *FRAME_AGE_RANGE, "seconds")
        for region in self.regions:
            region.check_on(
                self.workspace, "The fixture" if region in self.fixtures else "The keep-out region"
            )
        require(
            self.object_height < self.pusher.travel_height,
            f"The pusher's travel_height ({self.pusher.travel_height} m) must be above the object_height "
            f"({self.object_height} m), or it would hit objects on its way.",
        )
        if self.calibration is not None:
            # A camera that cannot see the workspace is refused now, not at the first frame.
            rectifier(self.calibration, self.workspace, self.object_height)

    @classmethod
    def load(cls, source: "Setup | Path | str | None", calibrated: bool = True) -> "Setup":
        """Read a setup file. None gives the default setup, and a `Setup` passes through.

        With `calibrated=False` the calibration that the file names is not read, so it need not exist yet.
        """
        if source is None or isinstance(source, Setup):
            return source or cls()
        file = read_setup_file(Path(source))
        calibration, pusher = None, file.pusher
        if calibrated and file.calibration:
            path = calibration_path(Path(source))
            require(
                path.is_file(),
                f"{source}: there is no calibration at {path}. Make it with `slotpush calibrate table`.",
            )
            calibration = Calibration.load(path)
            if arm := ArmCalibration.find(path, calibration.table_pose):
                pusher = replace(pusher, tip_error=max(pusher.tip_error, arm.tip_error))
        with located(source):
            return cls(
                file.workspace,
                pusher,
                tuple(KeepOut(*region.bounds) for region in file.keep_out),
                calibration,
                file.object_height,
                file.max_frame_age,
                tuple(Fixture(*one.bounds, one.height, one.contact) for one in file.fixtures),
            )

    def is_raw(self, image: object, name: str = "The image") -> bool:
        """Check a frame, and say whether it is a raw one of the calibrated camera, or else top-down."""
        frame = check_image(image, name)
        if self.calibration is None:
            check_top_down(frame, self.workspace, name)
            return False
        intrinsics = self.calibration.intrinsics
        if frame.shape[:2] == self.workspace.image_shape(IMAGE_SIZE) != intrinsics.shape:
            return False
        intrinsics.check_size(frame.shape, name)
        return True

    def top_down(self, image: object, name: str = "The image") -> Image:
        """Check a frame, and rectify it if it is a raw one."""
        frame = check_image(image, name)
        if self.is_raw(frame, name) and self.calibration:
            return rectifier(self.calibration, self.workspace, self.object_height)(frame)
        return frame

    @property
    def regions(self) -> tuple[KeepOut, ...]:
        """All that the pusher and the objects must keep out of. Objects may touch only the `walls`."""
        return (*self.keep_out, *self.fixtures)

    @property
    def walls(self) -> tuple[Fixture, ...]:
        return tuple(fixture for fixture in self.fixtures if fixture.contact)

    def untouchable(self, regions: Sequence[KeepOut]) -> list[KeepOut]:
        """Those of these regions that objects must keep clear of, which walls are not."""
        return [region for region in regions if region not in self.walls]


class Rectangle(Section):
    """A region, as a file gives it."""

    x: Pair
    y: Pair

    @model_validator(mode="after")
    def _has_area(self) -> "Rectangle":
        require(
            self.x[0] != self.x[1] and self.y[0] != self.y[1],
            "the region has no area. Give `x: [from, to]` and `y: [from, to]`.",
        )
        return self

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        return min(self.x), min(self.y), max(self.x), max(self.y)


class _FixtureEntry(Rectangle):
    height: Annotated[Number, within(0, TRAVEL_HEIGHT_RANGE[1], "metres")] = Fixture.height
    contact: bool = False


Rectangles = Annotated[tuple[Rectangle, ...], Field(max_length=MAX_REGIONS)]


class SetupFile(Section):
    workspace: Annotated[Workspace, keys_of(Workspace)] = Workspace()
    pusher: Annotated[Pusher, keys_of(Pusher)] = Pusher()
    keep_out: Rectangles = ()
    fixtures: Annotated[tuple[_FixtureEntry, ...], Field(max_length=MAX_REGIONS)] = ()
    calibration: str | None = None
    object_height: Number = Setup.object_height
    max_frame_age: Number = Setup.max_frame_age
    # Their keys depend on their drivers, which check them.
    camera: Any = None
    arm: Any = None


def read_setup_file(path: Path) -> SetupFile:
    require(
        path.is_file(),
        f"There is no file at {path}. Write a setup with `slotpush init --camera NAME --arm NAME`.",
    )
    return read_file(SetupFile, path, "setup")


def calibration_path(setup_file: Path) -> Path:
    name = read_setup_file(setup_file).calibration
    if not name:
        raise SlotpushError(
            f"{setup_file}: it names no calibration file. Add the line `calibration: calibration.yaml`."
        )
    return setup_file.parent / Path(name).expanduser()


def read_driver(schema: type[Schema], setup_file: Path, key: Literal["camera", "arm"]) -> Schema:
    """The setup file's `camera` or `arm`, checked against its driver's schema."""
    content = getattr(read_setup_file(setup_file), key)
    example = {"camera": "`camera: {driver: opencv, source: 0}`", "arm": "an `arm`, as docs/run.md shows"}
    require(content is not None, f"{setup_file}: it names no {key}. Add {example[key]}.")
    return parse(schema, content, f"{setup_file}, {key}")
