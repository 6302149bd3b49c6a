"""The real library plays a recording that its own software device made. `make test-drivers` runs this."""

import time

import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.robot import open_camera

rs = pytest.importorskip("pyrealsense2")

WIDTH, HEIGHT, RATE, FRAMES = 64, 48, 30, 150
UNIT = 0.0005  # m; not the usual millimetre


def add_stream(device, name, kind, layout, size, focal):
    lens, stream, sensor = rs.intrinsics(), rs.video_stream(), device.add_sensor(name)
    lens.width, lens.height, lens.ppx, lens.ppy, lens.fx, lens.fy = WIDTH, HEIGHT, 32, 24, focal, focal
    stream.type, stream.fmt, stream.bpp, stream.uid, stream.intrinsics = kind, layout, size, size, lens
    stream.width, stream.height, stream.fps = WIDTH, HEIGHT, RATE
    return sensor, sensor.add_video_stream(stream, True).as_video_stream_profile()


def record(path):
    """A box at 0.5 m on a table at 0.6 m. The colour lens magnifies twice. Green counts the frames."""
    device = rs.software_device()
    depth = add_stream(device, "Depth", rs.stream.depth, rs.format.z16, 2, 50)
    color = add_stream(device, "Color", rs.stream.color, rs.format.rgb8, 3, 100)
    depth[0].add_read_only_option(rs.option.depth_units, UNIT)
    same = rs.extrinsics()
    same.rotation, same.translation = np.eye(3).ravel().tolist(), [0, 0, 0]
    depth[1].register_extrinsics_to(color[1], same)
    recorder = rs.recorder(str(path), device)
    for sensor, profile in (depth, color):
        sensor.open(profile)
        sensor.start(lambda _: None)
    distances = np.full((HEIGHT, WIDTH), 0.6 / UNIT, np.uint16)
    distances[19:29, 27:37] = 0.5 / UNIT
    for number in range(FRAMES):
        image = np.full((HEIGHT, WIDTH, 3), (250, number, 0), np.uint8)
        for (sensor, profile), pixels, size in ((depth, distances, 2), (color, image, 3)):
            frame = rs.software_video_frame()
            frame.bpp, frame.stride, frame.profile, frame.depth_units = size, size * WIDTH, profile, UNIT
            frame.pixels, frame.frame_number, frame.timestamp = pixels, number, 1000 * number / RATE
            frame.domain = rs.timestamp_domain.hardware_clock
            sensor.on_video_frame(frame)
        time.sleep(1 / RATE)
    for sensor, _ in (depth, color):
        sensor.stop()
        sensor.close()
    del recorder


def test_depth_is_in_metres_on_the_colour_pixels_and_frames_are_fresh(tmp_path):
    record(tmp_path / "table.db3")
    (tmp_path / "setup.yaml").write_text("camera: {driver: realsense, source: table.db3}")
    with open_camera(tmp_path / "setup.yaml") as camera:
        first = camera.read()
        time.sleep(1)
        second = camera.read()
    assert first.image.shape == (HEIGHT, WIDTH, 3) and first.image[0, 0, 0] == 250
    assert int(second.image[0, 0, 1]) - int(first.image[0, 0, 1]) > 0.5 * RATE
    np.testing.assert_allclose(first.depth[24, [12, 24, 40, 52]], [0.6, 0.5, 0.5, 0.6], atol=1e-4)
    (tmp_path / "setup.yaml").write_text("camera: {driver: realsense, source: table.db3, depth: false}")
    with open_camera(tmp_path / "setup.yaml") as camera:
        plain = camera.read()
    assert plain.depth is None and plain.image[0, 0, 0] == 250


def test_a_source_that_cannot_be_started_is_named(tmp_path):
    (tmp_path / "table.db3").write_text("not a recording")
    (tmp_path / "setup.yaml").write_text("camera: {driver: realsense, source: table.db3}")
    with pytest.raises(SlotpushError, match="No RealSense"), open_camera(tmp_path / "setup.yaml"):
        pytest.fail("The camera was opened.")
