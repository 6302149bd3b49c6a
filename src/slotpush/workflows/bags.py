"""The last camera frame of a ROS 1 or ROS 2 bag."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.interfaces import Connection
from rosbags.rosbag1 import ReaderError as Ros1Error
from rosbags.rosbag2 import ReaderError as Ros2Error
from rosbags.typesys import Stores, get_typestore

from slotpush.core.camera.images import Image
from slotpush.core.camera.messages import to_rgb
from slotpush.core.errors import SlotpushError, require

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE = "sensor_msgs/msg/CameraInfo"
TAIL = 2_000_000_000  # ns; looking in the bag's end first saves reading gigabytes


class BagFrame(NamedTuple):
    image: Image  # RGB
    camera_info: Any | None  # the message, for `check_camera_info` or `to_intrinsics`
    topic: str


def read_frame(path: Path | str, topic: str | None = None) -> BagFrame:
    """`path` is a .bag, .mcap or .db3 file, or a ROS 2 bag's folder. `topic` chooses among cameras."""
    path = Path(path)
    path = path.parent if path.name == "metadata.yaml" else path
    require(path.exists(), f"There is no bag at {path}.")
    require(
        (path / "metadata.yaml").is_file() or path.suffix in (".bag", ".mcap", ".db3"),
        f"{path} is not a bag. Give a .bag, .mcap or .db3 file, or a folder that holds metadata.yaml.",
    )
    try:
        # Humble's bags hold no message definitions.
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as bag:
            topic, image = _choose(bag, path, topic)
            infos = {c.topic for c in _filled(bag, [INFO_TYPE])}
            beside = _camera(topic).rpartition("/")[0] + "/camera_info"
            info = next((name for name in infos if _absolute(name) == beside), None)
            return BagFrame(image, _last(bag, info) if info else None, topic)
    except (AnyReaderError, Ros1Error, Ros2Error) as error:
        raise SlotpushError(
            f"{path} cannot be read as a bag: {str(error).rstrip('.')}. If its recording was cut short, "
            "mend it with `ros2 bag reindex` or `rosbag reindex`."
        ) from error


def _choose(bag: AnyReader, path: Path, wanted: str | None) -> tuple[str, Image]:
    """The one colour camera. Depth topics, and compressed copies of a raw topic, are no rivals."""
    topics = sorted({connection.topic for connection in _filled(bag, IMAGE_TYPES)})
    require(
        topics,
        f"{path} has no camera: it holds no Image or CompressedImage message. Its topics are: "
        f"{', '.join(bag.topics) or 'none'}. Record the camera's image topic.",
    )
    chosen = [name for name in topics if wanted is None or _absolute(name) == _absolute(wanted)]
    require(chosen, f"{path} has no images on {wanted}. Its image topics are: {', '.join(topics)}.")
    cameras: dict[str, tuple[str, Image]] = {}
    faults = []
    for name in chosen:
        try:
            cameras.setdefault(_camera(name), (name, to_rgb(_last(bag, name))))
        except SlotpushError as error:
            faults.append(f"{path}, {name}: {error}")
    require(cameras, " ".join(faults))
    names = ", ".join(name for name, _ in cameras.values())
    require(len(cameras) == 1, f"{path} has several cameras: {names}. Choose one with --topic.")
    return next(iter(cameras.values()))


def _last(bag: AnyReader, topic: str) -> Any:
    connections = [connection for connection in bag.connections if connection.topic == topic]
    for start in (bag.end_time - TAIL, None):
        for connection, _, data in deque(bag.messages(connections, start), maxlen=1):
            return bag.deserialize(data, connection.msgtype)
    raise AnyReaderError(f"its index lists messages on {topic}, but it holds none")


def _filled(bag: AnyReader, types: Sequence[str]) -> list[Connection]:
    return [
        connection for connection in bag.connections if connection.msgtype in types and connection.msgcount
    ]


def _absolute(topic: str) -> str:
    return "/" + topic.strip("/")


def _camera(topic: str) -> str:
    return _absolute(topic).removesuffix("/compressed")
