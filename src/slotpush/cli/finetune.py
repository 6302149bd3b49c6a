"""`slotpush finetune`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Command:
    """Adapt the model to your objects or your robot, and write a new bundle. Running it again resumes."""

    out: Path
    """Folder for the run. The new bundle is OUT/bundle."""
    library: Path | None = None
    """Your objects. Without --log or --recording they are pushed in simulation."""
    setup: Path | None = None
    """A setup file: workspace, pusher and camera."""
    log: Path | None = None
    """A CSV file of real pushes of the library's objects, as `slotpush replay` reads."""
    pusher_radius: float | None = None
    """The log's, in metres. By default the setup's."""
    recording: Path | None = None
    """A folder of images before and after real pushes, as the ROS node records."""
    bundle: Path | None = None
    """The model to start from: a bundle's folder, `everyday`, or `compact`, which is the default."""
    seed: int = 0
    """Draws the scenes, the held-out pushes and the batches."""
    workers: int | None = None
    """Processes that simulate. By default one for each allowed CPU."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> tuple[dict[str, Any], str]:
        from slotpush.workflows.finetune.stages import FinetuneConfig, finetune
        from slotpush.workflows.replay.scoring import error_table

        config = FinetuneConfig(
            self.library, self.setup, self.log, self.recording, self.pusher_radius, self.bundle, self.seed
        )
        result = finetune(config, self.out, self.workers)
        labels = {"before": "before", "after": "after", "pybullet": "PyBullet", "no_motion": "no motion"}
        return result, "\n".join(
            [
                f"Learned from {result['pushes']:,} pushes. Errors on {result['after']['pushes']:,} others:",
                error_table({label: result[key] for key, label in labels.items() if key in result}),
                "On other objects, in simulation:",
                error_table(result["other_objects"]),
                f"Wrote the bundle. Use it with --bundle {result['bundle']}",
            ]
        )
