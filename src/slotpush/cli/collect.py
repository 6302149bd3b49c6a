"""`slotpush collect`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slotpush.cli.options import Look, Split, text


@dataclass(frozen=True)
class Command:
    """Push objects at random in the simulator, and store the frames. Running it again resumes."""

    out: Path
    """Folder for the data set."""
    pushes: int = 24_000
    """How many."""
    stills: int | None = None
    """Draw this many labelled pictures for the encoder, in place of pushes."""
    split: Split | None = None
    """Which objects share a scene. By default train, or all with --library."""
    seed: int = 0
    """Draws the scenes and the pushes."""
    generated: float = 0.5
    """The share of scenes with generated shapes and a pusher of any radius."""
    episode_pushes: int = 10
    """Pushes in each scene."""
    look: Look = "plain"
    """A top-down camera on a plain table, or an oblique one on any table."""
    library: Path | None = None
    """A library file of your own objects."""
    setup: Path | None = None
    """A setup file: workspace, pusher and camera."""
    workers: int | None = None
    """Processes. By default one for each allowed CPU."""
    ray: str | None = None
    """HOST:PORT of a Ray cluster that shares this folder, to use in place of local processes."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> tuple[dict[str, Any], str]:
        from slotpush.sim.collection.shards import CollectConfig, collect
        from slotpush.sim.collection.stills import StillsConfig, collect_stills

        if self.stills is not None:
            collect_stills(
                StillsConfig(self.stills, self.seed, text(self.library)), self.out, self.workers, self.ray
            )
            return {"out": str(self.out), "stills": self.stills}, f"{self.out} holds {self.stills} stills."
        split = self.split or ("train" if self.library is None else "all")
        config = CollectConfig(
            pushes=self.pushes,
            split=split,
            seed=self.seed,
            generated=self.generated,
            episode_pushes=self.episode_pushes,
            look=self.look,
            library=text(self.library),
            setup=text(self.setup),
        )
        collect(config, self.out, self.workers, ray=self.ray)
        result = {"out": str(self.out), "pushes": self.pushes, "split": split}
        return result, f"{self.out} holds {self.pushes} pushes of the {split} split."
