"""`slotpush replay`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro


@dataclass(frozen=True)
class Command:
    """Predict each push of a robot's log, and plot the model beside PyBullet and no motion."""

    log: tyro.conf.Positional[Path]
    """A CSV file of poses and pushes, in metres and radians. See docs/finetune.md."""
    pusher_radius: float
    """In metres."""
    library: Path | None = None
    """The library file that holds the log's objects. By default the built-in one."""
    bundle: Path | None = None
    """The model: a bundle's folder, `everyday`, or `compact`, which is the default."""
    adapt: bool = False
    """Predict each row with what the earlier rows have shown of its object. Nothing is trained."""
    out: Path = Path("replay.png")
    """The plot: a PNG, PDF or SVG file."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> tuple[dict[str, Any], str]:
        from slotpush.workflows.replay.scoring import error_table, replay

        result = replay(self.log, self.library, self.pusher_radius, self.out, self.bundle, self.adapt)
        errors = {"learned model": result} | ({"with no history": result["no_history"]} if self.adapt else {})
        errors |= {"PyBullet": result["pybullet"], "no motion": result["no_motion"]}
        return (
            result,
            f"Mean errors over {result['pushes']:,} pushes:\n{error_table(errors)}\nWrote {self.out}.",
        )
