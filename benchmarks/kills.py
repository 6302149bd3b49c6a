"""Kill `slotpush pipeline` at random moments, run it again each time, and compare with an unbroken run.

Each stage gets an equal share of the kills. Each kill comes after a random part of the time that the
unbroken run spent in that stage, or that was left of it. Only the main process is killed, with SIGKILL:
its workers must end by themselves.
"""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import tyro

from slotpush.core.formats.files import sha256

# A stage has begun when this exists.
STAGES = {
    "collect": "run.json",
    "train": "train/run.json",
    "export": "train/weights.safetensors",
    "evaluate": "bundle",
}
COMPARED = ("encoder.onnx", "transition.onnx", "weights.safetensors", "manifest.json")
POLL = 0.05


def stage(out: Path) -> str:
    return next((name for name in reversed(STAGES) if (out / STAGES[name]).exists()), "start")


def main(out: Path, kills: int = 20, preset: str = "debug", seed: int = 0, workers: int = 2) -> None:
    out.mkdir(parents=True)
    whole, broken, rng = out / "unbroken", out / "killed", random.Random(seed)

    def start(folder: Path) -> subprocess.Popen[bytes]:
        flags = ["--preset", preset, "--seed", str(seed), "--workers", str(workers), "--device", "cpu"]
        with (out / f"{folder.name}.log").open("ab") as log:
            command = [sys.executable, "-m", "slotpush", "pipeline", *flags, "--out", str(folder)]
            return subprocess.Popen(command, stdout=log, stderr=log)

    seconds: Counter[str] = Counter()
    process = start(whole)
    while process.poll() is None:
        started, name = time.monotonic(), stage(whole)
        time.sleep(POLL)
        seconds[name] += time.monotonic() - started
    if process.returncode:
        sys.exit(f"The unbroken run failed. See {out / 'unbroken.log'}.")
    cpu_seconds = sum(os.times()[2:4])

    landed: list[str] = []
    order = ["start", *STAGES]
    for number in range(kills):
        target = order[1 + number * len(STAGES) // kills]
        process = start(broken)
        if order.index(stage(broken)) >= order.index(target):
            time.sleep(seconds["start"])  # imports, before it is back in that stage
        while process.poll() is None and order.index(stage(broken)) < order.index(target):
            time.sleep(POLL)
        # Finished work is kept, so that a longer wait would soon leave nothing of a stage to kill.
        time.sleep(rng.uniform(0, 0.6 * seconds[target]))
        if process.poll() not in (None, 0):
            sys.exit(f"A resumed run failed. See {out / 'killed.log'}.")
        if process.poll() is None:
            process.kill()
            landed.append(stage(broken))
        process.wait()
    if start(broken).wait():
        sys.exit(f"The last run failed. See {out / 'killed.log'}.")

    same = {name: sha256(whole / "bundle" / name) == sha256(broken / "bundle" / name) for name in COMPARED}
    result = {"kills": len(landed), "by_stage": Counter(landed), "identical": same}
    print(
        json.dumps({**result, "unbroken_cpu_seconds": round(cpu_seconds), "unbroken_wall_seconds": seconds})
    )
    sys.exit(not all(same.values()))


if __name__ == "__main__":
    tyro.cli(main)
