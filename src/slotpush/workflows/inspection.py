"""Say what a file or folder holds. Each is opened by the reader that the other commands use."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from slotpush.core.arm_calibration import ARM_FORMAT, ArmCalibration
from slotpush.core.camera.calibration import Calibration
from slotpush.core.encoding.slot_layout import SlotLayout
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.bundle import read_manifest
from slotpush.core.formats.files import RUN_FILE, VERSIONS, check_stamp, read_json, sha256
from slotpush.core.formats.memory import read_memory
from slotpush.core.formats.recording import PUSHES_FILE, SETTINGS_FILE, Recording
from slotpush.core.formats.schema import OpenSection, read_file
from slotpush.core.formats.yaml_text import read_yaml
from slotpush.core.library.entries import Polygon, read_entries
from slotpush.core.setup import Setup, SetupFile
from slotpush.planner.goals.file import goal_content, read_goal

About = dict[str, Any]

# People may leave out `format`. Any of these keys then tells the kind.
_TELLING_KEYS = {
    "library": ("objects",),
    "goal": ("targets", "inside", "graspable"),
    "calibration": ("camera_pose",),
    "setup": tuple(SetupFile.model_fields),
}
_KNOWN = "It reads data sets, checkpoints, bundles, runs, recordings, and slotpush's JSON and YAML files."


def describe(path: Path, setup: Path | None = None) -> About:
    """The format and version, and the main facts. A damaged or newer file raises."""
    require(path.exists(), f"There is nothing at {path}.")
    try:
        found = _folder(path) if path.is_dir() else _file(path, setup)
        return json.loads(json.dumps({"path": str(path), **found}, allow_nan=False))
    except SlotpushError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SlotpushError(f"{path} is damaged: it has a missing or bad field ({error}).") from error


def as_text(found: About) -> str:
    rest = {key: value for key, value in found.items() if key not in ("path", "format", "version")}
    body = yaml.safe_dump(
        rest,
        sort_keys=False,
        default_flow_style=None if _nested(rest) else False,
        width=110,
        allow_unicode=True,
    )
    return f"{found['path']}: {found['format']}, version {found['version']}\n{body}".rstrip()


def _nested(found: About) -> bool:
    return any(isinstance(value, dict | list) for value in found.values())


def _folder(folder: Path) -> About:
    if (folder / "manifest.json").is_file():
        return _bundle(folder)
    if shards := sorted(folder.glob("*.h5")):
        return _dataset(shards)
    if (folder / SETTINGS_FILE).is_file():
        return _yaml(folder / SETTINGS_FILE, None)
    if (folder / "results.json").is_file():
        return _json(folder / "results.json")
    require((folder / RUN_FILE).is_file(), f"{folder} is not a folder of slotpush's. {_KNOWN}")
    found = _json(folder / RUN_FILE)
    checkpoints = {path.name: _checkpoint(path) for path in sorted(folder.glob("*.safetensors"))}
    steps = {name: about["step"] for name, about in checkpoints.items() if "step" in about}
    holds = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    return found | {"holds": holds} | ({"steps_done": steps} if steps else {})


def _file(path: Path, setup: Path | None) -> About:
    suffix = path.suffix.lower()
    if path.name == "manifest.json":
        return _bundle(path.parent)
    if path.name == PUSHES_FILE:
        return _yaml(path.with_name(SETTINGS_FILE), None)
    if suffix == ".h5":
        return _dataset([path])
    if suffix == ".safetensors":
        return _checkpoint(path)
    if suffix == ".json":
        return _json(path)
    require(suffix in (".yaml", ".yml"), f"{path} is not a file of slotpush's. {_KNOWN}")
    return _yaml(path, setup)


def _bundle(folder: Path) -> About:
    manifest = read_manifest(folder)
    for name, digest in manifest["sha256"].items():
        # A robot needs only the graphs, so the weights may have been left behind.
        file = folder / Path(name).name
        require(
            not file.is_file() or sha256(file) == digest,
            f"The bundle {folder} is damaged: {name} does not match its hash in the manifest.",
        )
    return {
        **_picked(manifest, "format", "version", "trained_ranges", "agreement_with_torch", "provenance"),
        "library": [entry["name"] for entry in manifest["library"]],
        "bytes": {path.name: path.stat().st_size for path in sorted(folder.iterdir())},
    }


def _counted(shards: list[Path], kind: str, key: str) -> About:
    from slotpush.core.formats.dataset import open_shard

    count = 0
    for shard in shards:
        with open_shard(shard, kind) as file:
            count, version = count + len(file[key]), int(file.attrs["version"])
    return {"format": f"slotpush-{kind}", "version": version, "shards": len(shards), kind: count}


def _dataset(shards: list[Path]) -> About:
    from slotpush.core.formats.dataset import format_of, open_shard

    for kind, key in (("stills", "pitch"), ("histories", "pushes")):
        if format_of(shards[0]) == f"slotpush-{kind}":
            return _counted(shards, kind, key)
    frames = pushes = 0
    for shard in shards:
        with open_shard(shard) as file:
            has_push, attributes = file["has_push"][:], dict(file.attrs)
            frames, pushes = frames + len(has_push), pushes + int(has_push.sum())
            image = list(file["image"].shape[1:])
    return {
        **_picked(attributes, "format", "split"),
        "version": int(attributes["version"]),
        "shards": len(shards),
        "shards_when_complete": json.loads(attributes["shards"]),
        "pushes": pushes,
        "frames": frames,
        "image_shape": image,
        "bytes": sum(shard.stat().st_size for shard in shards),
        "library": [entry["name"] for entry in json.loads(attributes["library"])],
        **{key: json.loads(attributes[key]) for key in ("config", "workspace", "ranges")},
    }


def _checkpoint(path: Path) -> About:
    from slotpush.world_model.training.checkpoint import open_checkpoint

    with open_checkpoint(path) as (file, fields):
        sizes = [math.prod(file.get_slice(name).get_shape()) for name in file.keys()]  # noqa: SIM118
    about = fields.pop("about", {})
    if "library" in about:
        about["library"] = [entry["name"] for entry in about["library"]]
    return {**fields, "tensors": len(sizes), "numbers": sum(sizes), **about}


def _json(path: Path) -> About:
    content = read_json(path)
    kind = _kind(content, path)
    check_stamp(content, kind, path)
    if kind == "outlines":
        content["meshes"] = [record["settings"] for record in content["meshes"]]
    if kind == "memory":
        content["objects"] = [{"pushes": len(pushes)} for _, pushes in read_memory(path, SlotLayout().size)]
    content.pop("per_episode", None)
    return content


def _yaml(path: Path, setup: Path | None) -> About:
    content = read_yaml(path)
    require(isinstance(content, dict), f"{path} is not a file of slotpush's: it has no `key: value` pairs.")
    if content.get("format") == ARM_FORMAT:
        return ArmCalibration.load(path).content()
    kind = "recording" if path.name == SETTINGS_FILE else _kind(content, path)
    read_file(OpenSection, path, kind)  # checks the version
    found: About = {"format": f"slotpush-{kind}", "version": int(content.get("version", 1))}
    if kind == "library":
        shapes = {entry.name: entry.shape for entry in read_entries(path)}
        return found | {
            "objects": {
                name: f"polygon of {len(shape.corners)} corners" if isinstance(shape, Polygon) else shape.mesh
                for name, shape in shapes.items()
            }
        }
    if kind == "goal":
        return found | goal_content(read_goal(path, Setup.load(setup)))
    if kind == "setup":
        loaded = asdict(Setup.load(path, calibrated=False))
        return found | loaded | {"calibration": content.get("calibration") or None}
    if kind == "recording":
        recording = Recording.load(path.parent)
        return found | asdict(recording) | {"pushes": len(recording.pushes)}
    if kind == "calibration":
        camera = Calibration.load(path)
        return found | {
            "camera": camera.intrinsics.content(),
            "camera_pose": camera.camera_pose.content(),
            "table_pose": camera.table_pose and camera.table_pose.content(),
        }
    return content | found


def _kind(content: About, path: Path) -> str:
    if "format" in content:
        kind = str(content["format"]).removeprefix("slotpush-")
        require(kind in VERSIONS, f"{path} has the format {content['format']!r}, which this slotpush lacks.")
        return kind
    kinds = [kind for kind, keys in _TELLING_KEYS.items() if any(key in content for key in keys)]
    require(
        kinds and path.suffix.lower() != ".json",
        f"{path} is not a file of slotpush's: it has no `format`, and is no {', '.join(_TELLING_KEYS)} file.",
    )
    return kinds[0]


def _picked(content: About, *keys: str) -> About:
    return {key: content[key] for key in keys}
