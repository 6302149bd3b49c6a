"""A user's table: the workspace, the camera, the pusher, and where the pusher must not go."""

from dataclasses import dataclass, field
from dataclasses import fields as dataclass_fields
from pathlib import Path

import numpy as np

from slotpush.core.arm_calibration import MAX_TIP_ERROR, ArmCalibration
from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.images import Image, check_image, check_top_down
from slotpush.core.camera.rectification import IMAGE_SIZE, rectifier
from slotpush.core.errors import require
from slotpush.core.formats.fields import Fields
from slotpush.core.workspace import WORKSPACE_RANGE, Workspace

RADIUS_RANGE = (0.0005, 0.03)
PUSH_HEIGHT_RANGE = (0.001, 0.1)
TRAVEL_HEIGHT_RANGE = (0.02, 0.5)
SPEED_RANGE = (0.001, 0.25)  # any faster, and objects slide on when the pusher stops
OBJECT_HEIGHT_RANGE = (0.0, 0.15)
FRAME_AGE_RANGE = (0.01, 60.0)
MAX_REGIONS = 32
MAX_OBJECTS = 32  # on one table
KEYS = (
    "workspace",
    "pusher",
    "keep_out",
    "fixtures",
    "calibration",
    "object_height",
    "max_frame_age",
    "camera",
    "arm",
)


def _require_within(what: str, value: float, limits: tuple[float, float], unit: str) -> None:
    require(limits[0] <= value <= limits[1], f"{what} is {limits[0]} to {limits[1]} {unit}, not {value}.")


@dataclass(frozen=True)
class KeepOut:
    """A rectangle of the table that neither the pusher nor a pushed object may enter."""

    x_min: float
    y_min: float
    x_max: float
    y_max: float

    def __post_init__(self) -> None:
        require(self.x_min < self.x_max and self.y_min < self.y_max, f"{self} needs each min below its max.")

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

    height: float = 0.0  # where it is not given, the pusher's travel_height is taken to clear it


def _rectangle(entry: Fields) -> tuple[float, float, float, float]:
    x, y = (sorted(entry.array(axis, (2,), -2, 2, "metres").tolist()) for axis in "xy")
    if x[0] == x[1] or y[0] == y[1]:
        entry.fail("the region has no area. Give `x: [from, to]` and `y: [from, to]`.")
    return x[0], y[0], x[1], y[1]


def read_keep_out(fields: Fields) -> tuple[KeepOut, ...]:
    return tuple(KeepOut(*_rectangle(entry)) for entry in fields.entries("keep_out", ("x", "y"), MAX_REGIONS))


def _read_fixtures(fields: Fields) -> tuple[Fixture, ...]:
    return tuple(
        Fixture(*_rectangle(entry), entry.number("height", 0, TRAVEL_HEIGHT_RANGE[1], "metres", 0.0))
        for entry in fields.entries("fixtures", ("x", "y", "height"), MAX_REGIONS)
    )


def calibration_path(setup_file: Path) -> Path:
    fields = Fields.read(setup_file, "setup", KEYS)
    if "calibration" not in fields:
        fields.fail("it names no calibration file. Add the line `calibration: calibration.yaml`.")
    return setup_file.parent / Path(fields.text("calibration")).expanduser()


@dataclass(frozen=True)
class Pusher:
    """The round tool at the end of the arm. Lengths are in metres; heights are its tip's."""

    radius: float = 0.008
    tool_frame: str | None = None  # the robot's link at the tip; there is no safe guess
    push_height: float = 0.004  # this low, nothing topples
    travel_height: float = 0.1
    speed: float = 0.05  # m/s, during a stroke
    tip_error: float = 0.0  # how far the tip may be from where it is sent; it widens the landing clearance
    lifts: bool = True
    # The x and y at which a tip that cannot rise rests; by default a corner.
    home: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        _require_within("A pusher's radius", self.radius, RADIUS_RANGE, "m")
        _require_within("A pusher's push_height", self.push_height, PUSH_HEIGHT_RANGE, "m")
        _require_within("A pusher's travel_height", self.travel_height, TRAVEL_HEIGHT_RANGE, "m")
        _require_within("A pusher's speed", self.speed, SPEED_RANGE, "m/s")
        _require_within("A pusher's tip_error", self.tip_error, (0, MAX_TIP_ERROR), "m")
        require(
            self.push_height < self.travel_height,
            f"The pusher's travel_height ({self.travel_height} m) must be above its push_height "
            f"({self.push_height} m).",
        )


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
        _require_within("object_height", self.object_height, OBJECT_HEIGHT_RANGE, "m")
        _require_within("max_frame_age", self.max_frame_age, FRAME_AGE_RANGE, "s")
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
        fields = Fields.read(Path(source), "setup", KEYS)
        table = fields.section("workspace", ("width", "height"))
        tool = fields.section("pusher", [key.name for key in dataclass_fields(Pusher)])
        calibration, tip_error = None, tool.number("tip_error", 0, MAX_TIP_ERROR, "metres", 0.0)
        if calibrated and "calibration" in fields:
            path = calibration_path(Path(source))
            if not path.is_file():
                fields.fail(f"there is no calibration at {path}. Make it with `slotpush calibrate table`.")
            calibration = Calibration.load(path)
            if arm := ArmCalibration.find(path, calibration.table_pose):
                tip_error = max(tip_error, arm.tip_error)
        return cls(
            Workspace(
                table.number("width", *WORKSPACE_RANGE, "metres", Workspace.width),
                table.number("height", *WORKSPACE_RANGE, "metres", Workspace.height),
            ),
            Pusher(
                tool.number("radius", *RADIUS_RANGE, "metres", Pusher.radius),
                tool.text("tool_frame", "") or None,
                tool.number("push_height", *PUSH_HEIGHT_RANGE, "metres", Pusher.push_height),
                tool.number("travel_height", *TRAVEL_HEIGHT_RANGE, "metres", Pusher.travel_height),
                tool.number("speed", *SPEED_RANGE, "metres a second", Pusher.speed),
                tip_error,
                tool.choice("lifts", ("true", "false"), "true") == "true",
                tuple(tool.array("home", (2,), -2, 2, "metres").tolist()) if "home" in tool else None,
            ),
            read_keep_out(fields),
            calibration,
            fields.number("object_height", *OBJECT_HEIGHT_RANGE, "metres", cls.object_height),
            fields.number("max_frame_age", *FRAME_AGE_RANGE, "seconds", cls.max_frame_age),
            _read_fixtures(fields),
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
        """All that the pusher and the objects must keep out of."""
        return (*self.keep_out, *self.fixtures)
