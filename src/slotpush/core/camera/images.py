"""Reading, checking and framing images."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from slotpush.core.camera.image_headers import read_header, unreadable
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import written_aside
from slotpush.core.workspace import Workspace

Image = NDArray[np.uint8]

SIDE_RANGE = (32, 8192)  # pixels
MAX_FILE_BYTES = 100_000_000
ASPECT_TOLERANCE = 0.02
DEPTH_MEND = "Give the camera's colour image."


def read_image(path: Path, *, as_shown: bool = False) -> Image:
    """Any common picture file as RGB, whether it is grey, has alpha or has 16 bits of colour.

    The pixels come as they are stored, which is what a calibration describes. `as_shown` turns them by their
    EXIF orientation, as a viewer does: for a picture that a person has laid out, such as a top-down one.
    """
    require(path.is_file(), f"There is no image at {path}.")
    size = path.stat().st_size
    require(size <= MAX_FILE_BYTES, f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes for an image.")
    return decode_image(np.fromfile(path, np.uint8), str(path), as_shown=as_shown)


def write_image(path: Path, image: Image) -> None:
    """RGB, as a PNG file."""
    with written_aside(path) as aside:
        aside.write_bytes(cv2.imencode(".png", image[..., ::-1])[1].tobytes())


def decode_image(data: np.ndarray, name: str, *, as_shown: bool = False) -> Image:
    header = read_header(data.tobytes(), name)
    check_sides(header.width, header.height, f"{name} ({header.kind})")
    require(not header.depth, f"{name} is a depth image (grey, of over 8 bits). {DEPTH_MEND}")
    try:
        image = cv2.imdecode(data, cv2.IMREAD_COLOR | (0 if as_shown else cv2.IMREAD_IGNORE_ORIENTATION))
    except cv2.error:
        image = None
    if image is None:
        raise unreadable(name)
    if header.kind == "TIFF" and not as_shown:  # OpenCV turns a TIFF whatever its flags say
        image = _as_stored(image, header.orientation)
    return np.ascontiguousarray(image[..., ::-1], np.uint8)


def _as_stored(shown: np.ndarray, orientation: int) -> np.ndarray:
    rows, columns = (-1 if orientation in flipped else 1 for flipped in ((3, 4, 7, 8), (2, 3, 6, 7)))
    unflipped = shown[::rows, ::columns]
    return unflipped.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else unflipped


def check_image(image: object, name: str = "The image") -> Image:
    wanted = "Give RGB as a numpy uint8 array, H x W x 3."
    if not isinstance(image, np.ndarray):
        raise SlotpushError(f"{name} is a {type(image).__name__}. {wanted}")
    require(image.dtype == np.uint8, f"{name} has type {image.dtype}. {wanted}")
    require(image.ndim == 3 and image.shape[2] == 3, f"{name} has shape {image.shape}. {wanted}")
    check_sides(image.shape[1], image.shape[0], name)
    return image


def check_sides(width: int, height: int, name: str) -> None:
    low, high = SIDE_RANGE
    fits = low <= min(height, width) and max(height, width) <= high
    require(fits, f"{name} is {width} x {height} pixels; each side must be {low} to {high}.")


def check_top_down(image: Image, workspace: Workspace, name: str = "The image") -> None:
    height, width = image.shape[:2]
    require(
        abs(width / height * workspace.height / workspace.width - 1) <= ASPECT_TOLERANCE,
        f"{name} is {width} x {height} pixels, which is not the shape of the {workspace.width} x "
        f"{workspace.height} m workspace. A top-down image spans exactly the workspace: crop it, or "
        "give a setup file, with a calibration if this is a camera's raw frame.",
    )


def to_square(image: np.ndarray, workspace: Workspace, span: float) -> np.ndarray:
    """Centre an image of the workspace, or a label map, in a square `span` metres wide, on its median."""
    if workspace.width == workspace.height == span:
        return image
    height, width = image.shape[:2]
    rows = round(height * (span / workspace.height - 1) / 2)
    columns = round(width * (span / workspace.width - 1) / 2)
    fill = np.atleast_1d(np.median(image[::4, ::4], axis=(0, 1))).tolist()
    return cv2.copyMakeBorder(image, rows, rows, columns, columns, cv2.BORDER_CONSTANT, value=fill)
