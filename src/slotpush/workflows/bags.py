"""The last camera frame of a ROS 1 or ROS 2 bag."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import yaml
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
METADATA = "metadata.yaml"
TAIL = 2_000_000_000  # ns; looking in the bag's end first saves reading gigabytes


class BagFrame(NamedTuple):
    image: Image  # RGB
    camera_info: Any | None  # the message, for `check_camera_info` or `to_intrinsics`
    topic: str


def read_frame(path: Path | str, topic: str | None = None) -> BagFrame:
    """`path` is a .bag, .mcap or .db3 file, or a ROS 2 bag's folder. `topic` chooses among cameras."""
    path = Path(path)
    path = path.parent if path.name == METADATA else path
    require(path.exists(), f"There is no bag at {path}.")
    require(
        path.suffix != ".active",
        f"{path} is a recording that was never closed. Mend it with `rosbag reindex`.",
    )
    require(
        (path / METADATA).is_file() or path.suffix in (".bag", ".mcap", ".db3", ".zstd"),
        f"{path} is not a bag. Give a .bag, .mcap or .db3 file, or a folder that holds {METADATA}.",
    )
    try:
        # Humble's bags hold no message definitions.
        types = get_typestore(Stores.ROS2_HUMBLE)
        with _readable(path) as source, AnyReader([source], default_typestore=types) as bag:
            topic, image = _choose(bag, path, topic)
            infos = {c.topic for c in _filled(bag, [INFO_TYPE])}
            beside = _camera(topic).rpartition("/")[0] + "/camera_info"
            info = next((name for name in infos if _absolute(name) == beside), None)
            return BagFrame(image, _last(bag, info) if info else None, topic)
    except (AnyReaderError, Ros1Error, Ros2Error, EOFError) as error:
        raise SlotpushError(
            f"{path} cannot be read as a bag: {str(error).rstrip('.')}. If its recording was cut short, "
            "mend it with `ros2 bag reindex` or `rosbag reindex`."
        ) from error


@contextmanager
def _readable(path: Path) -> Iterator[Path]:
    """Only a bag's metadata tells that it is compressed, so one of its files gets a folder of its own."""
    about = _metadata(path.with_name(METADATA)) if path.is_file() else {}
    listed = [Path(name).name for name in about.get("relative_file_paths", ())]
    if about.get("compression_format") and path.name in listed:
        with TemporaryDirectory() as folder:
            Path(folder, path.name).symlink_to(path.resolve())
            alone = {"rosbag2_bagfile_information": about | {"relative_file_paths": [path.name]}}
            Path(folder, METADATA).write_text(yaml.safe_dump(alone), encoding="utf-8")
            yield Path(folder)
    else:
        require(
            path.suffix != ".zstd",
            f"{path} is compressed, and its {METADATA} is not beside it. Copy the bag's whole folder, or "
            "unpack the file with `zstd -d`.",
        )
        yield path


def _metadata(path: Path) -> dict[str, Any]:
    """Empty if there is none to read: a file that is not compressed opens without it."""
    try:
        return dict(yaml.safe_load(path.read_bytes())["rosbag2_bagfile_information"])
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return {}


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
