import re
import shutil
import subprocess

import cv2
import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.core.camera.images import read_image
from slotpush.core.geometry import place
from slotpush.core.setup import Setup
from slotpush.sim.rendering.cameras import fixed_camera
from slotpush.sim.rendering.randomization import plain_look, random_look
from slotpush.workflows.calibrate.board import SQUARE, find_board
from slotpush.workflows.calibrate.board_page import write_board
from slotpush.workflows.calibrate.board_photos import photograph

LOOK = plain_look(fixed_camera(Setup().workspace))


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs poppler's pdftoppm")
@pytest.mark.parametrize("square", [SQUARE, 0.062])
def test_the_page_prints_at_true_scale(tmp_path, square):
    page = np.array(write_board(tmp_path / "board.pdf", square))
    command = "pdftoppm -r 127 -png -singlefile board.pdf board"  # five pixels to a millimetre
    assert not subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True).stderr
    points, pixels = find_board(read_image(tmp_path / "board.png"), square, "The page")
    assert len(points) == 15
    assert np.abs(((pixels + 0.5) / 5000 - page / 2) * (1, -1) - points).max() < 0.0002


def test_the_page_fits_a4_and_letter_and_its_index_is_right(tmp_path):
    write_board(tmp_path / "board.pdf")
    pdf = (tmp_path / "board.pdf").read_text()
    width, height = map(float, re.search(r"MediaBox \[0 0 (\S+) (\S+)\]", pdf).groups())
    assert 264 / 25.4 * 72 < width <= 11 * 72 and height <= 595.3
    offsets = re.findall(r"(\d{10}) 00000 n", pdf)
    assert [pdf[int(at) : int(at) + 7] for at in offsets] == [f"{n} 0 obj" for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("seed", range(4))
def test_corners_are_found_at_any_pose(seed):
    rng = np.random.default_rng(seed)
    look, pose = random_look(Setup(calibration=LOOK.camera), [], rng), rng.uniform(-1, 1, 3) * (0.1, 0.1, 3)
    points, pixels = find_board(photograph(look, pose), SQUARE, "The frame")
    assert len(points) == 15
    assert np.abs(look.camera.to_pixels(place(points, pose)) - pixels).max() < 0.2


def test_a_large_frame_gives_the_same_corners():
    frame = photograph(LOOK)
    small, large = (find_board(cv2.resize(frame, None, fx=n, fy=n), SQUARE, "The frame") for n in (1, 6))
    assert np.abs((large.pixels + 0.5) / 6 - 0.5 - small.pixels).max() < 0.05


def test_covered_corners_are_left_out():
    frame = photograph(LOOK)
    cv2.circle(frame, LOOK.camera.to_pixels(np.array([0.1, 0.06])).astype(int).tolist(), 22, (90, 60, 50), -1)
    points, pixels = find_board(frame, SQUARE, "The frame")
    assert len(points) < 15 and np.abs(LOOK.camera.to_pixels(points) - pixels).max() < 0.2


@pytest.mark.parametrize("frame", [LOOK.backdrop, photograph(LOOK)[:, ::-1].copy()], ids=["bare", "mirrored"])
def test_a_frame_with_no_board(frame):
    with pytest.raises(SlotpushError, match="The frame shows no board"):
        find_board(frame, SQUARE, "The frame")


@pytest.mark.parametrize(
    ("squares", "legacy"), [((6, 4), True), ((8, 6), True), ((6, 5), False), ((6, 8), False), ((6, 3), False)]
)
def test_another_board_of_the_same_markers_is_refused(squares, legacy):
    board = cv2.aruco.CharucoBoard(
        squares, 1.0, 0.75, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    )
    board.setLegacyPattern(legacy)
    white = board.generateImage((80 * squares[0], 80 * squares[1]))[5::10, 5::10] > 127
    with pytest.raises(SlotpushError, match=r"another (ChArUco )?board.*slotpush calibrate board"):
        find_board(photograph(LOOK, (0, 0, 0.3), white=white), SQUARE, "The frame")
