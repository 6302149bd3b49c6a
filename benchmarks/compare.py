"""Pushes that two planners needed, on the episodes that both solved.

python -m benchmarks.compare runs/pose runs/scripted
"""

import json
from pathlib import Path

import numpy as np
import tyro

from slotpush.core.formats.files import read_json
from slotpush.workflows.evaluate.scoring import RESULTS_FILE


def pushes(folder: Path) -> dict[tuple[int | str, ...], int]:
    rows = read_json(folder / RESULTS_FILE)["per_episode"]
    return {(row["seed"], *row["objects"]): row["pushes"] for row in rows if row["outcome"] == "success"}


def main(first: Path, second: Path, /) -> None:
    """Each is a folder from `slotpush evaluate`."""
    ours, theirs = pushes(first), pushes(second)
    both = [(ours[episode], theirs[episode]) for episode in ours.keys() & theirs.keys()]
    result = {"both_solved": len(both)}
    if both:
        means = np.mean(both, 0)
        result |= {"pushes": means.round(2).tolist(), "ratio": round(means[0] / means[1], 3)}
    print(json.dumps(result))


if __name__ == "__main__":
    tyro.cli(main)
