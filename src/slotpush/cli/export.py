"""`slotpush export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro


@dataclass(frozen=True)
class Command:
    """Turn a trained model into a bundle, and check that onnxruntime agrees with torch."""

    checkpoint: tyro.conf.Positional[Path]
    """The folder of a finished `slotpush train`, or its weights.safetensors. `everyday` or `compact` copies
    that bundle, with its backbone, for a robot with no network; this needs no torch."""
    out: Path
    """Folder for the bundle."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> tuple[dict[str, Any], str]:
        from slotpush.planner.bundles import SHIPPED, copy_whole

        if str(self.checkpoint) in SHIPPED and not self.checkpoint.exists():
            manifest = copy_whole(SHIPPED[str(self.checkpoint)], self.out)
        else:
            from slotpush.export.bundle import export

            manifest = export(self.checkpoint, self.out)
        gap = manifest["agreement_with_torch"]
        result = {"bundle": str(self.out), "agreement_with_torch": gap}
        return result, f"Wrote {self.out}. onnxruntime agrees with torch to {gap:.1g}."
