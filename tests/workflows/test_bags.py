import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from slotpush import SlotpushError
from slotpush.core.camera.messages import to_intrinsics
from slotpush.workflows.bags import read_frame

FRAMES = np.random.default_rng(0).integers(0, 256, (3, 48, 64, 3), np.uint8)


def record(folder, kind, topics, compression=None):
    """Three frames a second apart on each topic, whose value is an encoding, "png" or "info"."""
    ros1 = kind == "bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    path = folder / ("run.bag" if ros1 else "run")
    plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3

    def make(name, *values):
        return store.types[name.replace("/", "/msg/")](*values)

    def message(what, frame):
        header = make("std_msgs/Header", *[0] * ros1, make("builtin_interfaces/Time", 0, 0), "camera")
        if what == "png":
            return make(
                "sensor_msgs/CompressedImage", header, what, cv2.imencode(".png", frame[..., ::-1])[1]
            )
        if what != "info":
            return make("sensor_msgs/Image", header, 48, 64, what, 0, 192, frame.ravel())
        lens = np.zeros(5), np.array([70.0, 0, 32, 0, 70, 24, 0, 0, 1]), np.zeros(9), np.zeros(12)
        region = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        return make("sensor_msgs/CameraInfo", header, 48, 64, "plumb_bob", *lens, 0, 0, region)

    bag = rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8, storage_plugin=plugin)
    if compression:
        bag.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with bag:
        for topic, what in topics.items():
            messages = [message(what, frame) for frame in (FRAMES[:1] if what == "info" else FRAMES)]
            connection = bag.add_connection(topic, messages[0].__msgtype__, typestore=store)
            serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
            for second, one in enumerate(messages):
                bag.write(connection, 2 * second * 10**9, serialize(one, one.__msgtype__))
    return path


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
def test_the_last_colour_frame_comes_with_its_camera_info(tmp_path, kind):
    topics = {"/c/depth/image": "16UC1", "/c/color/image": "rgb8", "/c/color/image/compressed": "png"}
    path = record(tmp_path, kind, {**topics, "/c/color/camera_info": "info"})
    for source in (path, *path.glob(f"*.{kind}")):
        frame = read_frame(source)
        assert frame.topic == "/c/color/image" and np.array_equal(frame.image, FRAMES[-1])
        assert to_intrinsics(frame.camera_info).fx == 70
    frame = read_frame(path, "c/color/image/compressed")
    assert np.array_equal(frame.image, FRAMES[-1]) and frame.camera_info is not None


@pytest.mark.parametrize(
    ("topics", "topic", "cause"),
    [
        ({"/camera_info": "info"}, None, "no camera.*/camera_info"),
        ({"/depth": "32FC1"}, None, "/depth: The frame is a depth image"),
        ({"/a": "rgb8", "/b": "bgr8"}, None, "several cameras: /a, /b"),
        ({"/a": "rgb8"}, "/b", "no images on /b.*/a"),
    ],
)
def test_a_bag_with_no_clear_camera(tmp_path, topics, topic, cause):
    with pytest.raises(SlotpushError, match=cause):
        read_frame(record(tmp_path, "mcap", topics), topic)


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_bag_that_was_cut_short(tmp_path, kind, share):
    record(tmp_path, kind, {"/image": "rgb8"})
    [path] = tmp_path.rglob(f"*.{kind}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(SlotpushError, match="cannot be read as a bag"):
        read_frame(path)


@pytest.mark.parametrize(("kind", "compression"), [("db3", "FILE"), ("mcap", "FILE"), ("db3", "MESSAGE")])
def test_a_compressed_bag_opens_by_its_folder_or_its_file(tmp_path, kind, compression):
    folder = record(tmp_path, kind, {"/image": "rgb8"}, compression)
    [file] = folder.glob(f"*.{kind}*")
    for source in (folder, file):
        assert np.array_equal(read_frame(source).image, FRAMES[-1])


def test_a_compressed_file_that_is_alone_or_cut_short(tmp_path):
    [file] = record(tmp_path, "db3", {"/image": "rgb8"}, "FILE").glob("*.zstd")
    file.write_bytes(file.read_bytes()[:2000])
    with pytest.raises(SlotpushError, match="cut short"):
        read_frame(file)
    with pytest.raises(SlotpushError, match="zstd -d"):
        read_frame(file.rename(tmp_path / file.name))


@pytest.mark.skipif("SLOTPUSH_SAMPLES" not in os.environ, reason="needs SLOTPUSH_SAMPLES")
def test_a_real_bag_with_no_camera():
    with pytest.raises(SlotpushError, match="has no camera"):
        read_frame(Path(os.environ["SLOTPUSH_SAMPLES"], "bags", "no_camera.mcap"))
