"""The setup file's `camera` and `arm`, as objects. docs/run.md lists the keys."""

import importlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from slotpush.core.camera.images import SIDE_RANGE
from slotpush.robot.interfaces import Arm, Camera
from slotpush.robot.sections import beside, section, typed_settings

CAMERAS = ("opencv", "realsense")
ARMS = ("lerobot", "joint_trajectory")
LATENCY = 0.2  # s


@contextmanager
def open_camera(setup_file: Path | str) -> Iterator[Camera]:
    """The camera that a setup file names. It is closed when the block ends."""
    path = Path(setup_file)
    driver = _driver_name(path, "camera")
    if driver not in CAMERAS:
        with _own_driver(path, "camera", ("read",)) as own:
            yield own
        return
    fields = section(
        path, "camera", ("driver", "source", "size", "latency", *["depth"] * (driver == "realsense"))
    )
    size = None
    if "size" in fields:
        width, height = fields.array("size", (2,), *SIDE_RANGE, "pixels").astype(int).tolist()
        size = width, height
    latency, source = fields.number("latency", 0, 10, "seconds", LATENCY), fields.text("source", "")
    file = beside(path, source)
    camera: Any
    if driver == "opencv":
        from slotpush.robot.cameras.opencv import OpenCVCamera

        numbered = source.isdecimal() or not source
        device = int(source or 0) if numbered else str(file) if file.is_file() else source
        camera = OpenCVCamera(device, size, latency)
    else:
        from slotpush.robot.cameras.realsense import RealSenseCamera

        depth = fields.choice("depth", ("true", "false"), "true") == "true"
        camera = RealSenseCamera(file if file.is_file() else source or None, size, latency, depth)
    with closing(camera):
        yield camera


@contextmanager
def open_arm(setup_file: Path | str) -> Iterator[Arm]:
    """The arm that a setup file names. It is closed when the block ends."""
    path = Path(setup_file)
    if _driver_name(path, "arm") in ARMS:
        from slotpush.robot.arms.settings import open_urdf_arm

        with open_urdf_arm(path) as arm:
            yield arm
    else:
        with _own_driver(path, "arm", ("follow", "park", "stop")) as own:
            yield own


def _driver_name(path: Path, key: str) -> str:
    fields, known = section(path, key, None), CAMERAS if key == "camera" else ARMS
    name = fields.text("driver")
    if name not in known and not all(name.partition(":")):
        fields.fail(f"`driver` is {name!r}. Choose from: {', '.join([*known, 'module:factory'])}.")
    return name


@contextmanager
def _own_driver(path: Path, key: str, methods: tuple[str, ...]) -> Iterator[Any]:
    """`module:factory`, called with the section's other keys."""
    name, fields, folder = _driver_name(path, key), section(path, key, None), str(path.parent.resolve())
    module, _, attribute = name.partition(":")
    sys.path += [place for place in (folder, str(Path.cwd())) if place not in sys.path]
    try:
        factory: Any = reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (ImportError, AttributeError, TypeError) as error:
        fields.fail(f"{name} cannot be imported: {error}. Put its module in {folder}, or install it.")
    settings = {word: value for word, value in typed_settings(path, key).items() if word != "driver"}
    try:
        inspect.signature(factory).bind(**settings)
    except TypeError as error:
        fields.fail(f"{name} cannot be called with these settings: {error}.")
    except ValueError:
        pass  # a factory written in C has no signature
    driver = factory(**settings)
    try:
        for method in methods:
            if not hasattr(driver, method):
                fields.fail(f"what {name} returned has no `{method}` method.")
        yield driver
    finally:
        if hasattr(driver, "close"):
            driver.close()
