"""ROS image and CameraInfo messages, from rclpy or from rosbags, without cv_bridge."""

from typing import Any

import cv2
import numpy as np

from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.images import DEPTH_MEND, Image, check_sides, decode_image
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.errors import require, require_choice

# Bytes in a pixel, and the conversion to RGB. OpenCV names a Bayer pattern by its second row.
ENCODINGS: dict[str, tuple[int, int | None]] = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
}
DEPTH_ENCODINGS = ("16uc1", "32fc1", "64fc1", "mono16")
LENS_TOLERANCE = 0.002  # of the image's width: about a millimetre on the table


def to_rgb(message: Any) -> Image:
    """A sensor_msgs Image or CompressedImage -> RGB (H, W, 3), in memory of its own."""
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):
        return _decompressed(data, message.format.lower())
    encoding, width, height, step = message.encoding.lower(), message.width, message.height, message.step
    require(encoding not in DEPTH_ENCODINGS, f"The frame is a depth image ({message.encoding}). {DEPTH_MEND}")
    require_choice("image encoding", encoding, ENCODINGS)
    check_sides(width, height, "The frame")
    size, conversion = ENCODINGS[encoding]
    require(
        step >= width * size,
        f"The frame's step is {step} bytes, but a row of {width} {encoding} pixels takes {width * size}. "
        "Check the camera driver's encoding.",
    )
    require(
        len(data) >= step * height,
        f"The frame's buffer is shorter than its header says: {len(data):,} bytes, where {height} rows of "
        f"{step} take {step * height:,}. Check the camera driver.",
    )
    require(size != 2 or width % 2 == 0, f"A {encoding} frame must have an even width, not {width}.")
    pixels = data[: step * height].reshape(height, step)[:, : width * size].reshape(height, width, size)
    return np.array(pixels if conversion is None else cv2.cvtColor(pixels, conversion), np.uint8)


def _decompressed(data: np.ndarray, description: str) -> Image:
    """image_transport writes `SOURCE; CODEC compressed STORED`; drivers write the codec alone."""
    source = description.partition(";")[0].strip()
    depth = "compresseddepth" in description or source in DEPTH_ENCODINGS
    require(not depth, f"The frame is a depth image ({description}). {DEPTH_MEND}")
    image = decode_image(data, f"The compressed frame ({description})")
    if "compressed rgb" in description:  # the encoder took RGB for BGR
        return image[..., ::-1].copy()
    if source.startswith("bayer") and "compressed bgr" not in description:
        require_choice("image encoding", source, ENCODINGS)
        return np.asarray(cv2.cvtColor(image[..., 0], ENCODINGS[source][1] or 0), np.uint8)
    return image


def to_intrinsics(info: Any) -> Intrinsics:
    """A ROS 1 or ROS 2 CameraInfo -> the lens of the frames that come with it, after cropping and binning."""
    k, d = (np.array(getattr(info, key if hasattr(info, key) else key.upper()), float) for key in "kd")
    width, height = _frame_size(info)
    if k.size == 9 and k[0]:
        k[[2, 5]] += 0.5 - np.array([info.roi.x_offset, info.roi.y_offset])
        k[[0, 2, 4, 5]] /= np.repeat([info.binning_x or 1, info.binning_y or 1], 2)
        k[[2, 5]] -= 0.5
    return Intrinsics.checked(width, height, k, info.distortion_model, d)


def check_camera_info(info: Any, calibration: Calibration | None) -> None:
    """Refuse a CameraInfo of another size or lens than the calibration was made with."""
    if calibration is None or (calibration.intrinsics.estimated and not info.width):
        return
    known = calibration.intrinsics
    if known.estimated:  # its lens was never measured, so only the size can disagree
        known.check_size(_frame_size(info)[::-1], "The CameraInfo's image")
        return
    found = to_intrinsics(info)
    known.check_size(found.shape, "The CameraInfo's image")
    # Coefficients can differ and still be one lens, so compare where rays land.
    shares = np.linspace(0.2, 0.8, 5)
    pixels = np.stack(np.meshgrid(shares * known.width, shares * known.height), axis=-1)
    apart = np.linalg.norm(found.project(known.rays(pixels)) - pixels, axis=-1)
    worst = np.nan_to_num(apart, nan=known.width).max()
    require(
        worst <= LENS_TOLERANCE * known.width,
        f"The CameraInfo describes another lens than the calibration: they differ by {worst:.1f} pixels. "
        "Check that this is the calibrated camera's raw topic, or run `slotpush calibrate table` again.",
    )


def _frame_size(info: Any) -> tuple[int, int]:
    width, height = info.roi.width or info.width, info.roi.height or info.height
    return width // (info.binning_x or 1), height // (info.binning_y or 1)
