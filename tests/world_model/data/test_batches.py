"""A batch is the same for any number of ranks and loaders."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from slotpush import SlotpushError
from slotpush.core.schedule import Schedule
from slotpush.core.setup import Workspace
from slotpush.planner.perception.detection import prism
from slotpush.world_model.data import slot_cache
from slotpush.world_model.data.frames import Frames
from slotpush.world_model.data.prefetcher import Prefetcher
from slotpush.world_model.data.slot_cache import SlotStream
from slotpush.world_model.data.still_batches import CropBatches
from slotpush.world_model.data.still_sources import FrameStills
from slotpush.world_model.training.checkpoint import save_checkpoint
from slotpush.world_model.training.distributed import Ranks

SHARDS = tuple(sorted((Path(__file__).parents[2] / "fixtures" / "v1" / "dataset").glob("*.h5")))
STILLS, SCHEDULE, CPU = (
    FrameStills(Frames(SHARDS, Workspace(), "masks")),
    Schedule(8, 16, 1.0),
    torch.device("cpu"),
)


def spy(monkeypatch, module, name):
    """The paths that a reader is called with."""
    paths, read = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda path: paths.append(path) or read(path))
    return paths


def numbered_caches(folder, lengths):
    """Each row holds its own number."""
    paths = [folder / f"{index}.safetensors" for index in range(len(lengths))]
    for path, rows in zip(paths, torch.arange(sum(lengths)).split(lengths), strict=True):
        save_checkpoint(path, {"push": rows}, {})
    return paths


def draw(stream, step, size):
    return stream.batch(step, size, np.random.default_rng(step))["push"]


@pytest.mark.parametrize("count", [2, 3, 5])
def test_the_ranks_crops_make_up_the_whole_batch(count):
    for step in (0, 3, 5):
        whole = CropBatches(STILLS, SCHEDULE, 0)[step]
        ranks = [Ranks(rank, count) for rank in range(count)]
        parts = [CropBatches(STILLS, SCHEDULE, 0, r)[step] for r in ranks if r.share(len(whole[0]))]
        assert all(map(torch.equal, whole, map(torch.cat, zip(*parts, strict=True))))


def test_a_frames_masks_become_footprints_in_the_tables_frame():
    still, _ = STILLS.one(np.random.default_rng(0))
    assert len(still.footprints) == still.labels.max() > 0
    for label, footprint in enumerate(still.footprints, 1):
        filled, shown = prism(footprint, 0, still.canvas), still.labels == label
        assert (filled & shown).sum() > 0.75 * (filled | shown).sum()


def test_loaders_give_the_same_batches_from_any_step():
    batches = CropBatches(STILLS, SCHEDULE, 0)
    with closing(Prefetcher(batches, loaders=1, pinned=False)) as ahead:
        for step in range(4, 8):
            assert all(map(torch.equal, ahead.get(step), batches[step]))


def test_a_damaged_shard_is_named_while_cropping(tmp_path):
    (tmp_path / "shard.h5").write_bytes(SHARDS[0].read_bytes()[:-100])
    batches = CropBatches(FrameStills(Frames((tmp_path / "shard.h5",), Workspace(), "masks")), SCHEDULE, 0)
    with pytest.raises(SlotpushError, match=r"shard.h5 is damaged"):
        Prefetcher(batches, 0, False).get(0)


@pytest.mark.parametrize("seed", range(8))
def test_the_ranks_rows_make_up_the_whole_batch(tmp_path, monkeypatch, seed):
    monkeypatch.setitem(slot_cache.WINDOWS, "cpu", (5, 2))
    rng = np.random.default_rng(seed)
    paths = numbered_caches(tmp_path, rng.integers(1, 30, rng.integers(1, 12)).tolist())
    count, size = int(rng.integers(2, 6)), int(rng.integers(5, 70))
    streams = [SlotStream(paths, seed, CPU, Ranks(rank, count)) for rank in range(count)]
    for step in range(5):
        whole = draw(SlotStream(paths, seed, CPU), step, size)  # a new stream, as after a restart
        assert torch.equal(torch.cat([draw(stream, step, size) for stream in streams]), whole)


def test_each_rank_loads_its_own_caches(tmp_path, monkeypatch):
    paths, loaded = numbered_caches(tmp_path, [10] * 8), spy(monkeypatch, slot_cache, "load_checkpoint")
    for rank in range(2):
        draw(SlotStream(paths, 0, CPU, Ranks(rank, 2)), 0, 16)
        assert len(loaded) == len(set(loaded)) == 4 * (rank + 1)


def test_every_row_is_equally_likely(tmp_path):
    stream = SlotStream(numbered_caches(tmp_path, [3, 11, 6]), 0, CPU)
    counts = torch.cat([draw(stream, step, 7) for step in range(2000)]).bincount()
    assert counts.tolist() == pytest.approx([700] * 20, rel=0.12)


def test_memory_holds_one_window_and_the_windows_cover_the_data(tmp_path, monkeypatch):
    monkeypatch.setitem(slot_cache.WINDOWS, "cpu", (3, 1))
    stream = SlotStream(numbered_caches(tmp_path, [4] * 12), 0, CPU)
    seen = [set((draw(stream, step, 24) // 4).tolist()) for step in range(40)]
    assert {len(shards) for shards in seen} == {3} and set().union(*seen) == set(range(12))
