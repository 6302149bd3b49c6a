import resource

import numpy as np
import pytest

from slotpush.core.camera.images import write_image
from slotpush.core.errors import SlotpushError
from slotpush.core.formats import recording
from slotpush.core.formats.recording import Recorder, Recording
from slotpush.core.geometry import Push
from slotpush.core.setup import Pusher, Setup
from slotpush.core.workspace import Workspace

SETUP = Setup(Workspace(0.5, 0.25), Pusher(radius=0.006))
HEADER = "before,after,push_x0,push_y0,push_x1,push_y1\n"
ROW = "a.png,b.png,-0.1,0.02,0.05,0.03\n"
PUSH = Push(-0.1, 0.02, 0.05, 0.03)


def picture(seed, shape=(32, 64)):
    return np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8)


def by_hand(folder, table):
    (folder / "recording.yaml").write_text("workspace: {width: 0.5, height: 0.25}\npusher: {radius: 0.006}\n")
    (folder / "pushes.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    for seed, name in enumerate(("a.png", "b.png")):
        write_image(folder / name, picture(seed))
    return folder


def test_what_two_runs_record_reads_back(tmp_path):
    pushes = np.random.default_rng(0).uniform(-0.12, 0.12, (4, 4))
    for run in (range(2), range(2, 4)):
        recorder = Recorder(tmp_path / "log", SETUP)
        for n in run:
            recorder.add(picture(n), picture(n + 1), Push(*pushes[n]))
    found = Recording.load(tmp_path / "log")
    assert (found.workspace, found.pusher_radius) == (SETUP.workspace, 0.006)
    np.testing.assert_allclose([row.push for row in found.pushes], pushes, atol=1e-6)
    for n in range(4):
        np.testing.assert_array_equal(found.images(n), [picture(n), picture(n + 1)])


def test_adding_after_a_row_was_deleted_overwrites_no_image(tmp_path):
    recorder = Recorder(tmp_path, SETUP)
    for n in range(2):
        recorder.add(picture(n), picture(n), PUSH)
    header, _, second = (tmp_path / "pushes.csv").read_text().splitlines()
    (tmp_path / "pushes.csv").write_text(f"{header}\n{second}")
    Recorder(tmp_path, SETUP).add(picture(2), picture(2), PUSH)
    found = Recording.load(tmp_path)
    np.testing.assert_array_equal([found.images(n)[0] for n in range(2)], [picture(1), picture(2)])


@pytest.mark.parametrize("room", [1, 60, 84])
def test_a_disk_that_fills_within_a_row_leaves_none_of_it(tmp_path, room):
    recorder = Recorder(by_hand(tmp_path, HEADER + ROW * 1000), SETUP)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(HEADER + ROW * 1000) + room, limits[1]))
    try:
        with pytest.raises(SlotpushError, match="disk is full"):
            recorder.add(picture(0), picture(1), PUSH)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(Recording.load(tmp_path).pushes) == 1000 and not list(tmp_path.glob("images/*"))
    recorder.add(picture(0), picture(1), PUSH)
    assert Recording.load(tmp_path).pushes[1000].push == PUSH


def test_a_folder_of_something_else_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SlotpushError, match="neither a recording nor an empty folder"):
        Recorder(tmp_path, SETUP)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    with pytest.raises(SlotpushError, match="not this setup's"):
        Recorder(by_hand(tmp_path, HEADER + ROW), Setup())
    with pytest.raises(SlotpushError, match="only if its first line"):
        Recorder(by_hand(tmp_path, (HEADER + ROW).replace(",", ";")), SETUP)


@pytest.mark.parametrize(
    "table",
    [
        HEADER + ROW,
        "\ufeff" + (HEADER + ROW).replace("\n", "\r\n"),
        (HEADER + ROW).replace(",", ";"),
        (HEADER + ROW).replace(",", ", "),
        "Pushes of Monday\n\n" + HEADER.upper() + ",,,,,\n" + ROW + "\n",
        'note,push_x1,push_y1,push_x0,push_y0,after,before\n"one, two",5e-2,0.03,-0.1,0.02,b.png,.\\a.png',
    ],
)
def test_a_folder_made_by_hand(tmp_path, table):
    (row,) = Recording.load(by_hand(tmp_path, table)).pushes
    assert row == (tmp_path / "a.png", tmp_path / "b.png", PUSH)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (HEADER, "no pushes"),
        (HEADER.replace("push_y1", "y1") + ROW, "no column push_y1"),
        (HEADER.replace("\n", ",after\n") + ROW, "two columns named after"),
        (HEADER + ROW + "a.png,c.png,0,0,0.1,0\n", r"line 3: there is no image at .*c\.png"),
        (HEADER + "a.png,b.png,-100,20,50,30\n", "millimetres"),
        (HEADER + "a.png,b.png,0.5,0,0.6,0\n", "table frame"),
        (HEADER + "a.png,b.png,nan,0,0.1,0\n", "not a finite number"),
        (HEADER + "a.png,b.png,0,0,0.1\n", "`push_y1` is missing"),
        (HEADER + "a.png,b.png,0,1,0,0,0,2,0,0\n", "decimal points"),
        (HEADER + "a.png,b.png,0.1,0,0.1,0\n", "ends where it starts"),
        ((HEADER + ROW).encode("utf-16"), "UTF-8"),
        (HEADER + ROW * 4, "line 5: over the limit of 3 pushes"),
    ],
)
def test_a_mistake_is_named(tmp_path, monkeypatch, table, cause):
    monkeypatch.setattr(recording, "MAX_PUSHES", 3)
    with pytest.raises(SlotpushError, match=cause):
        Recording.load(by_hand(tmp_path, table))


def test_a_newer_version_and_a_raw_frame_are_refused(tmp_path):
    write_image(by_hand(tmp_path, HEADER + ROW) / "b.png", picture(0, (48, 64)))
    with pytest.raises(SlotpushError, match=r"b\.png is 64 x 48 pixels"):
        Recording.load(tmp_path).images(0)
    with (tmp_path / "recording.yaml").open("a") as file:
        file.write("version: 2\n")
    with pytest.raises(SlotpushError, match="Upgrade slotpush"):
        Recording.load(tmp_path)
