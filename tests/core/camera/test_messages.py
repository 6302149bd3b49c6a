from dataclasses import replace
from types import SimpleNamespace as Message

import cv2
import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.core.camera.messages import check_camera_info, to_intrinsics, to_rgb
from slotpush.core.setup import Workspace
from slotpush.sim.rendering.cameras import fixed_camera

RGB = cv2.resize(np.random.default_rng(0).integers(40, 215, (2, 3, 3), np.uint8), (64, 48))
CAMERA = fixed_camera(Workspace())


def raw(pixels, encoding, padding=0, **changes):
    rows = np.pad(pixels.reshape(len(pixels), -1), ((0, 0), (0, padding)), constant_values=9)
    fields = {"height": len(rows), "width": pixels.shape[1], "step": rows.shape[1], "data": rows.tobytes()}
    return Message(encoding=encoding, **{**fields, **changes})


def packed(pixels, description, suffix=".jpg"):
    return Message(format=description, data=cv2.imencode(suffix, pixels)[1].tobytes())


def info(lens=CAMERA.intrinsics, keys="kd", **changes):
    fields = {"width": lens.width, "height": lens.height, "distortion_model": lens.model}
    fields |= {keys[0]: lens.matrix.ravel(), keys[1]: lens.distortion, "binning_x": 0, "binning_y": 0}
    return Message(roi=Message(x_offset=0, y_offset=0, width=0, height=0), **{**fields, **changes})


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", ["rgb8", "bgr8", "rgba8", "bgra8"])
def test_encodings_and_padded_rows_give_the_same_image(encoding, padding):
    pixels = RGB[..., ["rgba".index(letter) % 3 for letter in encoding[:-1]]]
    image = to_rgb(raw(pixels, encoding, padding))
    assert np.array_equal(image, RGB) and image.flags.writeable and image.flags.c_contiguous


@pytest.mark.parametrize("description", ["jpg", "jpeg", "rgb8; jpeg compressed bgr8"])
def test_jpeg_keeps_its_colours(description):
    assert np.abs(to_rgb(packed(RGB[..., ::-1], description)).astype(int) - RGB).mean() < 2


def test_a_stream_that_stored_rgb_is_not_swapped():
    assert np.array_equal(to_rgb(packed(RGB, "rgb8; png compressed rgb8", ".png")), RGB)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns(pattern):
    channel = np.tile(np.reshape(["rgb".index(letter) for letter in pattern], (2, 2)), (24, 32))
    mosaic, encoding = np.take_along_axis(RGB, channel[..., None], 2), f"bayer_{pattern}8"
    for message in (raw(mosaic, encoding), packed(mosaic, f"{encoding}; png compressed ", ".png")):
        assert np.abs(to_rgb(message).astype(int) - RGB).mean() < 2


@pytest.mark.parametrize(
    ("encoding", "pair"), [("yuv422", [90, 81, 240, 81]), ("yuv422_yuy2", [81, 90, 81, 240])]
)
def test_yuv_red_is_red(encoding, pair):
    pixels = np.tile(np.array(pair, np.uint8), (48, 32)).reshape(48, 64, 2)
    assert np.abs(to_rgb(raw(pixels, encoding)).astype(int) - (255, 0, 0)).max() < 3


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw(RGB, "rgb8", data=bytes(100)), "shorter than its header"),
        (raw(RGB, "rgba8"), "step is 192"),
        (raw(RGB, "16UC1"), "depth image"),
        (raw(RGB, "32FC1"), "depth image"),
        (raw(RGB, "8UC3"), "order of its channels. Publish bgr8"),
        (raw(RGB, "nv24"), "Choose from: rgb8"),
        (raw(RGB, "rgb8", width=9000), "32 to 8192"),
        (packed(RGB[..., 0], "bayer_grbg8; jpeg compressed mono8"), "made it grey.*raw topic"),
        (packed(RGB[..., 0], "yuv422; png compressed mono8", ".png"), "made it grey.*raw topic"),
        (Message(format="h264", data=b"x"), "video stream"),
        (Message(format="16UC1; compressedDepth png", data=b"x"), "depth image"),
        (Message(format="jpeg", data=b""), "cut short"),
        (Message(format="jpeg", data=packed(RGB, "").data[:-200]), "cut short"),
    ],
)
def test_bad_frames_name_their_cause(message, cause):
    with pytest.raises(SlotpushError, match=cause):
        to_rgb(message)


@pytest.mark.parametrize("keys", ["kd", "KD"])
def test_camera_info_of_either_ros(keys):
    assert to_intrinsics(info(keys=keys)) == CAMERA.intrinsics
    check_camera_info(info(keys=keys), CAMERA)


def test_binning_scales_the_lens():
    lens, point = to_intrinsics(info(binning_x=2, binning_y=2)), np.array([0.2, -0.1, 1])
    assert lens.shape == (240, 320)
    assert np.allclose(2 * (lens.project(point) + 0.5), CAMERA.intrinsics.project(point) + 0.5)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (info(k=np.zeros(9), width=0, height=0), "K is zero"),
        (info(width=1280, height=720), "calibration is for 640 x 480"),
        (info(d=[]), "another lens"),
        (info(replace(CAMERA.intrinsics, fx=600)), "another lens"),
        (info(distortion_model="omni"), "Choose from: plumb_bob"),
    ],
)
def test_a_camera_info_that_disagrees(message, cause):
    with pytest.raises(SlotpushError, match=cause):
        check_camera_info(message, CAMERA)


def test_an_estimated_lens_is_checked_for_size_alone():
    guessed = replace(CAMERA, intrinsics=replace(CAMERA.intrinsics, estimated=True))
    check_camera_info(info(k=np.zeros(9)), guessed)
    with pytest.raises(SlotpushError, match="640 x 480"):
        check_camera_info(info(width=320), guessed)
