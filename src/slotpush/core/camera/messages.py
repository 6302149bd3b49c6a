"""ROS image and CameraInfo messages, from rclpy or from rosbags, without cv_bridge."""

from typing import Any

import cv2
import numpy as np

from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.images import DEPTH_MEND, Image, check_sides, decode_image
from slotpush.core.camera.intrinsics import Intrinsics, cropped_and_binned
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
VIDEO_CODECS = ("h264", "h265", "hevc")
LENS_TOLERANCE = 0.002  # of the image's width: about a millimetre on the table


def to_rgb(message: Any) -> Image:
    """A sensor_msgs Image or CompressedImage -> RGB (H, W, 3), in memory of its own."""
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):
        return _decompressed(data, message.format.lower())
    encoding, width, height, step = message.encoding.lower(), message.width, message.height, message.step
    require(encoding not in DEPTH_ENCODINGS, f"The frame is a depth image ({message.encoding}). {DEPTH_MEND}")
    require(
        not encoding.startswith("8uc"),
        f"The frame's encoding is {message.encoding}, which does not state the order of its channels. "
        'Publish bgr8 or rgb8: with cv_bridge, `cv2_to_imgmsg(frame, "bgr8")` for a frame from OpenCV.',
    )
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
    require(
        "compressed mono" not in description or source.startswith(("mono", "8uc1")),
        f"The frame's compression made it grey ({description}), and objects are known by their colours. "
        "Record or subscribe to the raw topic.",
    )
    require(
        not any(codec in description for codec in VIDEO_CODECS),
        f"The frame is part of a video stream ({description}). Record or subscribe to the raw topic.",
    )
    image = decode_image(data, f"The compressed frame ({description})")
    if "compressed rgb" in description:  # the encoder took RGB for BGR
        return image[..., ::-1].copy()
    if source.startswith("bayer") and "compressed bgr" not in description:
        require_choice("image encoding", source, ENCODINGS)
        return np.asarray(cv2.cvtColor(image[..., 0], ENCODINGS[source][1] or 0), np.uint8)
    return image


def to_intrinsics(info: Any) -> Intrinsics:
    """A ROS 1 or ROS 2 CameraInfo -> the lens of the frames that come with it, after cropping and binning."""
    d = info.d if hasattr(info, "d") else info.D
    return Intrinsics.checked(*_frame_geometry(info), info.distortion_model, d)


def check_camera_info(info: Any, calibration: Calibration | None) -> None:
    """Refuse a CameraInfo of another size or lens than the calibration was made with."""
    if calibration is None or (calibration.intrinsics.estimated and not info.width):
        return
    known = calibration.intrinsics
    if known.estimated:  # its lens was never measured, so only the size can disagree
        known.check_size(_frame_geometry(info)[1::-1], "The CameraInfo's image")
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


def _frame_geometry(info: Any) -> tuple[int, int, np.ndarray]:
    roi = info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height
    k = info.k if hasattr(info, "k") else info.K
    return cropped_and_binned(info.width, info.height, k, roi, (info.binning_x, info.binning_y))
