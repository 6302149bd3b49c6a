"""How well a bundle sees and predicts, from a data set's images, against the truth stored beside them.

slotpush collect --split test --generated 0 --pushes 2000 --seed 1000000 --out runs/test
python -m benchmarks.accuracy runs/test
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tyro
from scipy.optimize import linear_sum_assignment
from tqdm import tqdm

from slotpush.core.encoding.slot_layout import POSE
from slotpush.core.formats.dataset import find_shards, open_shard
from slotpush.core.geometry import pose_errors
from slotpush.planner import Planner
from slotpush.planner.model import Model
from slotpush.planner.perception.identity import KeyIdentifier, describe
from slotpush.planner.perception.perceiver import Perceiver
from slotpush.planner.perception.views import Frame

ROLLOUT = 5
MOVED = 0.001  # m; an object that went farther counts as moved
_KEYS = (
    "image",
    "has_push",
    "push",
    "pusher_radius",
    "aimed_id",
    "truth/touched",
    "truth/poses",
    "truth/ids",
    "truth/symmetry",
)

Sample = tuple[str, Any]


def accuracy(model: Model, data: Path) -> dict[str, Any]:
    """Means over the data set. Each error is a pair: millimetres, and degrees up to symmetry."""
    shards, about = find_shards(data)
    names = [entry["name"] for entry in about["library"]]
    samples = defaultdict(list)
    for shard in tqdm(shards, "score the model", unit="shard"):
        with open_shard(shard) as file:
            rows = {key.removeprefix("truth/"): file[key][:] for key in _KEYS}
        for row in np.flatnonzero(rows["has_push"]):
            for name, value in _score(model, rows, int(row), names):
                samples[name].append(value)
    means = {name: np.mean(values, 0).round(4).tolist() for name, values in sorted(samples.items())}
    return {"split": about["split"], "pushes": len(samples["count_right"]), **means}


def _errors(poses: np.ndarray, truth: np.ndarray, symmetry: np.ndarray) -> np.ndarray:
    distance, angle = pose_errors(poses, truth, symmetry)
    return np.stack([1000 * distance, np.degrees(angle)], -1)


def _score(model: Model, rows: dict[str, np.ndarray], row: int, names: list[str]) -> Iterator[Sample]:
    count = int(np.isfinite(rows["poses"][row, :, 0]).sum())
    truth, symmetry = rows["poses"][:, :count], rows["symmetry"][row, :count]
    scene = Perceiver(model.encoder, model.layout, model.setup).look(Frame(rows["image"][row]))
    yield "count_right", len(scene) == count
    # An object that no slot found is predicted to stay put, so a miss counts against the model.
    objects, slots = linear_sum_assignment(
        np.linalg.norm(truth[row, :, None, :2] - scene.poses[:, :2], axis=2)
    )
    slot_of = dict(zip(objects.tolist(), slots.tolist(), strict=True))
    if not slot_of:
        return
    if names == model.names:
        seen = describe(scene, KeyIdentifier(model.names, model.templates)(scene))
        for index, slot in slot_of.items():
            if (known := rows["ids"][row, index]) < len(names):
                found = seen[slot]
                yield "named_right", found.name == names[known]
                if found.name == names[known]:
                    yield (
                        "pose_error",
                        _errors(np.array([found.x, found.y, found.yaw]), truth[row, index], symmetry[index]),
                    )

    state, touched = scene.slots[None].copy(), int(rows["touched"][row])
    for step in range(1, ROLLOUT + 1):
        at = row + step - 1
        if not rows["has_push"][at]:
            return
        state[..., POSE], _, attention = model.step(
            state, rows["push"][at, None], float(rows["pusher_radius"][at])
        )
        predicted = truth[row].copy()
        predicted[objects, :2], predicted[objects, 2] = (
            state[0, slots, :2],
            truth[row, objects, 2] + state[0, slots, 2],
        )
        error, still = (_errors(poses, truth[at + 1], symmetry) for poses in (predicted, truth[row]))
        if step == 1 and touched >= 0:
            yield from (("pushed_error", error[touched]), ("pushed_no_motion", still[touched]))
            yield "geometry_binding", touched in slot_of and attention[0, slot_of[touched]] > 0.5
            if names == model.names and (aimed := rows["aimed_id"][row]) < len(names):
                logits = scene.each("identity")[:, aimed]
                yield "identity_binding", logits.max() > 0 and logits.argmax() == slot_of.get(touched)
        for index in np.flatnonzero(still[:, 0] > 1000 * MOVED):
            if step == ROLLOUT or (step == 1 and index != touched):
                name = "rollout" if step == ROLLOUT else "bumped"
                yield from ((f"{name}_error", error[index]), (f"{name}_no_motion", still[index]))


def main(data: Path, /, bundle: Path | None = None) -> None:
    print(json.dumps(accuracy(Planner.load(bundle).model, data), indent=1))


if __name__ == "__main__":
    tyro.cli(main)
