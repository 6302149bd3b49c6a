"""The setup file's `camera` and `arm`, as objects. docs/run.md lists the keys."""

import importlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

from slotpush.core.camera.images import SIDE_RANGE
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.schema import Number, OpenSection, Section, length, read_file, within
from slotpush.core.setup import read_driver
from slotpush.robot.interfaces import Arm, Camera
from slotpush.robot.sections import beside, typed_settings

CAMERAS = ("opencv", "realsense", "sim")
ARMS = ("lerobot", "joint_trajectory", "sim")
SIMULATED = "slotpush.workflows.run.simulated"  # loaded by name, because a robot has no simulator
# These keys of a user's own arm are slotpush's. Its factory gets them only if it asks for them.
URDF_KEYS = ("urdf", "tip", "park", "joint_speed", "travel_speed", "max_tilt")
LATENCY = 0.2  # s


class _Named(OpenSection):
    driver: str


class _Sections(OpenSection):
    camera: dict[str, object] = {}  # noqa: RUF012  (pydantic copies it)


class _CameraKeys(Section):
    driver: str
    source: str = ""
    size: Annotated[tuple[Annotated[Number, within(*SIDE_RANGE, "pixels")], ...], length(2)] | None = None
    latency: Annotated[Number, within(0, 10, "seconds")] = LATENCY


class _RealSenseKeys(_CameraKeys):
    depth: bool = True


@contextmanager
def open_camera(setup_file: Path | str) -> Iterator[Camera]:
    """The camera that a setup file names. It is closed when the block ends."""
    path = Path(setup_file)
    driver = driver_name(path, "camera")
    if driver == "sim":
        with importlib.import_module(SIMULATED).open_camera(path) as simulated:
            yield simulated
        return
    if driver not in CAMERAS:
        with own_driver(path, "camera") as own:
            require_methods(own, path, "camera", "read")
            yield own
        return
    keys = read_driver(_RealSenseKeys if driver == "realsense" else _CameraKeys, path, "camera")
    size = (int(keys.size[0]), int(keys.size[1])) if keys.size else None
    latency, source = keys.latency, keys.source
    file = beside(path, source)
    camera: Any
    if not isinstance(keys, _RealSenseKeys):
        from slotpush.robot.cameras.opencv import OpenCVCamera

        numbered = source.isdecimal() or not source
        device = int(source or 0) if numbered else str(file) if file.is_file() else source
        camera = OpenCVCamera(device, size, latency)
    else:
        from slotpush.robot.cameras.realsense import RealSenseCamera

        camera = RealSenseCamera(file if file.is_file() else source or None, size, latency, keys.depth)
    with closing(camera):
        yield camera


@contextmanager
def open_arm(setup_file: Path | str) -> Iterator[Arm]:
    """The arm that a setup file names. It is closed when the block ends."""
    path = Path(setup_file)
    driver = driver_name(path, "arm")
    if driver == "sim":
        with importlib.import_module(SIMULATED).open_arm(path) as simulated:
            yield simulated
        return
    require(
        read_file(_Sections, path, "setup").camera.get("driver") != "sim",
        f"{path}: the camera is `sim`, so this arm would move on pictures of a table that is not there. "
        "Make both drivers `sim`, or neither.",
    )
    if driver in ARMS:
        from slotpush.robot.arms.settings import open_urdf_arm

        with open_urdf_arm(path) as arm:
            yield arm
        return
    with own_driver(path, "arm") as own:
        if not is_jointed(own):
            require_methods(own, path, "arm", "follow", "park", "stop")
            yield own
            return
        from slotpush.robot.arms.servos import ServoJoints
        from slotpush.robot.arms.settings import open_urdf_arm

        require_methods(own, path, "arm", "joint_positions")
        with open_urdf_arm(path, lambda settings: ServoJoints(own, settings.kinematics.joints)) as arm:
            yield arm


def is_jointed(own: object) -> bool:
    """Whether a user's own arm takes joint positions, and leaves the tip's path to slotpush."""
    return hasattr(own, "set_joint_positions") and not hasattr(own, "follow")


def require_methods(own: object, path: Path, key: Literal["camera", "arm"], *methods: str) -> None:
    for method in methods:
        require(
            hasattr(own, method),
            f"{path}, {key}: what {driver_name(path, key)} returned has no `{method}` method.",
        )


def driver_name(path: Path, key: Literal["camera", "arm"]) -> str:
    name, known = read_driver(_Named, path, key).driver, CAMERAS if key == "camera" else ARMS
    require(
        name in known or all(name.partition(":")),
        f"{path}, {key}: `driver` is {name!r}. Choose from: {', '.join([*known, 'module:factory'])}.",
    )
    return name


@contextmanager
def own_driver(path: Path, key: Literal["camera", "arm"]) -> Iterator[Any]:
    """`module:factory`, called with the section's other keys."""
    name, where, folder = driver_name(path, key), f"{path}, {key}", str(path.parent.resolve())
    module, _, attribute = name.partition(":")
    sys.path += [place for place in (folder, str(Path.cwd())) if place not in sys.path]
    try:
        factory: Any = reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (ImportError, AttributeError, TypeError) as error:
        raise SlotpushError(
            f"{where}: {name} cannot be imported: {error}. Put its module in {folder}, or install it."
        ) from error
    settings = {word: value for word, value in typed_settings(path, key).items() if word != "driver"}
    try:
        signature = inspect.signature(factory)
        if key == "arm" and all(each.kind != each.VAR_KEYWORD for each in signature.parameters.values()):
            unasked = set(URDF_KEYS) - set(signature.parameters)
            settings = {word: value for word, value in settings.items() if word not in unasked}
        signature.bind(**settings)
    except TypeError as error:
        raise SlotpushError(f"{where}: {name} cannot be called with these settings: {error}.") from error
    except ValueError:
        pass  # a factory written in C has no signature
    driver = factory(**settings)
    try:
        yield driver
    finally:
        if hasattr(driver, "close"):
            driver.close()
