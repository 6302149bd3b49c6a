"""Peak memory and CPU time of `slotpush train` on a data set, and on several times as much.

The larger run is given the same data set several times over. It hashes, opens and streams every shard as
if it were new, but equal shards share one slot cache. Both runs start with that cache full, and the time
to fill it, which is the same for each shard, is reported apart. Steps grow with the data.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tyro


def run(data: list[Path], out: Path, cache: Path, slot_steps: int, dynamics_steps: int) -> dict[str, float]:
    """One process, so that its peak is the run's."""
    out.mkdir()
    script = (
        "import sys; from pathlib import Path; from slotpush.core.schedule import TrainConfig\n"
        "from slotpush.workflows.presets import PRESETS\n"
        "from slotpush.world_model.training.stages import train\n"
        "cpu, (out, cache, *data) = PRESETS['cpu'], map(Path, sys.argv[1:])\n"
        f"encoder = [part.lasting({slot_steps}) for part in (cpu.slots, cpu.glimpse)]\n"
        f"config = TrainConfig(*encoder, cpu.dynamics.lasting({dynamics_steps}))\n"
        "train(data, out, config, 'cpu', cache=cache, workers=1)"
    )
    process = subprocess.Popen([sys.executable, "-c", script, out, cache, *data], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("Training failed.")
    shutil.rmtree(out)
    return {
        "peak_mb": round(usage.ru_maxrss / 1024),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
    }


def main(
    data: Path, cache: Path | None = None, times: int = 10, slot_steps: int = 12, dynamics_steps: int = 40
) -> None:
    """`cache` is the slot cache of an earlier run on `data`, which saves filling one."""
    with tempfile.TemporaryDirectory() as name:
        out, cache = Path(name, "run"), cache or Path(name, "cache")
        result = {"filling_the_cache": run([data], out, cache, 1, 1)}
        once, more = (run([data] * n, out, cache, n * slot_steps, n * dynamics_steps) for n in (1, times))
    growth = {key: round(more[key] / once[key], 2) for key in once}
    print(json.dumps({**result, "once": once, f"{times}_times": more, "growth": growth}))


if __name__ == "__main__":
    tyro.cli(main)
