"""`slotpush reproduce`."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from slotpush.core.errors import require
from slotpush.workflows.reproduce.protocol import Protocol


@dataclass(frozen=True)
class Command:
    """Train and score the paper's models and ours on its grid worlds. Running it again resumes."""

    out: Path
    """Folder for the checkpoints, the table and the figures."""
    env: Literal["shapes", "rush-hour"] = "shapes"
    """Which grid world."""
    library_size: tuple[int, ...] = (10,)
    """N: one or more sizes of the object library."""
    models: tuple[str, ...] = ("slotpush", "exact", "howm")
    """Any of slotpush, exact, howm, howm-pinv, howm-slot-attention, c-swm, c-swm-k, k-slot, no-extraction,
    no-binding and no-equivariance."""
    seed: int = Protocol.seed
    """Draws the scenes, the episodes and the first weights."""
    scene_size: int = Protocol.scene_size
    """K: objects in a scene."""
    train_scenes: int | None = Protocol.train_scenes
    """Scenes to train on. By default 100, or as many as the library allows."""
    test_scenes: int | None = Protocol.test_scenes
    """Unseen scenes to average over. By default 3, or as many as the library allows."""
    episodes: int = Protocol.episodes
    """Training episodes, of 100 steps each."""
    eval_episodes: int = Protocol.eval_episodes
    """Episodes of one scene, among which a prediction is ranked."""
    slot_steps: int = Protocol.slot_steps
    """Training steps of the slot encoder, which the models share."""
    steps: int = Protocol.steps
    """Training steps of each model."""
    width: int = Protocol.width
    """Width of the networks."""
    threads: int = 1
    """Threads for torch and OpenCV. Reported times are CPU times, summed over the threads."""
    json: bool = False
    """Print one JSON object in place of the table."""

    def run(self) -> tuple[dict[str, Any], str]:
        protocol = Protocol(**{field.name: getattr(self, field.name) for field in fields(Protocol)})
        require(self.threads >= 1, f"--threads must be at least 1, not {self.threads}.")

        # Torch's profiler, which measures the peak memory, would write its own log among the progress bars.
        os.environ.setdefault("KINETO_LOG_LEVEL", "6")
        import cv2
        import torch

        from slotpush.workflows.reproduce.report import table
        from slotpush.workflows.reproduce.stages import reproduce

        torch.set_num_threads(self.threads)
        cv2.setNumThreads(self.threads)
        found = reproduce(protocol, self.library_size, self.models, self.out)
        rows = sorted(found["results"] + found["baselines"], key=lambda row: row["library_size"])
        result = {"env": self.env, "seed": self.seed, "out": str(self.out), **found}
        return result, f"{table(rows)}\nThe table and the figures are in {self.out}."
