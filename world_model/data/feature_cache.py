"""The frozen backbone's features of each still, as `varied`. Worked out once, they make training cheap."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from safetensors.numpy import save

from slotpush.core.encoding.backbone import SAM, STRIDES
from slotpush.core.formats.dataset import open_shard
from slotpush.core.formats.files import sha256, written_aside
from slotpush.core.formats.stills import StillShard
from slotpush.core.jobs.parallel import parallel_map
from slotpush.world_model.data.corruption import varied


def cache_features(shards: Sequence[Path], folder: Path, workers: int | None) -> tuple[Path, ...]:
    """A file for each shard. Only those that `folder` lacks are made."""
    paths = tuple(folder / f"varied-{sha256(shard)[:20]}.safetensors" for shard in shards)
    graph = SAM.fetch()
    jobs = [(graph, *pair) for pair in zip(shards, paths, strict=True) if not pair[1].exists()]
    list(parallel_map(_cache_shard, jobs, workers, "features", "shard"))
    return paths


def _cache_shard(job: tuple[Path, Path, Path]) -> None:
    graph, shard, path = job
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
    with open_shard(shard, "stills") as file:
        read = StillShard(file)
        images = (np.ascontiguousarray(varied(read[row]).image) for row in range(len(read)))
        stills = [[x.astype(np.float16) for x in session.run(None, {"image": each[None]})] for each in images]
    levels = map(np.concatenate, zip(*stills, strict=True))
    with written_aside(path) as aside:
        aside.write_bytes(save(dict(zip(map(str, STRIDES), levels, strict=True))))
