"""Pushes collected a second with one worker and with two, in local processes and on a Ray cluster.

Run it from a folder that the cluster shares. The times include starting the workers.
"""

import json
import os
import tempfile
import time
from pathlib import Path

import tyro

from slotpush.core.formats.files import sha256
from slotpush.sim.collection.shards import CollectConfig, collect


def main(ray: str | None = None, pushes: int = 1000) -> None:
    rows, digests = [], set()
    for address in dict.fromkeys((None, ray)):
        for workers in (1, 2):
            with tempfile.TemporaryDirectory(dir=".") as folder:
                wall, cpu = time.perf_counter(), sum(os.times()[:4])
                collect(CollectConfig(pushes), Path(folder), workers, ray=address)
                wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
                digests.add(tuple(map(sha256, sorted(Path(folder).glob("*.h5")))))
            row = {"engine": "ray" if address else "local", "workers": workers, "per_second": pushes / wall}
            # Ray's workers are not this process's children, so their CPU time is not known here.
            rows.append(row if address else row | {"per_cpu_second": pushes / cpu})
    print(json.dumps({"rates": rows, "identical": len(digests) == 1, "load_average": os.getloadavg()[0]}))


if __name__ == "__main__":
    tyro.cli(main)
