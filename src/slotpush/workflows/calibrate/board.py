"""The ChArUco board: its pattern, and finding it in a frame.

Points on the board are in metres from its centre, with x to the right and y up as the page is read.
"""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from slotpush.core.camera.calibration import SQUARE_RANGE
from slotpush.core.camera.images import Image
from slotpush.core.errors import SlotpushError, require

SQUARES = (6, 4)  # few and large, so that a 640 x 480 camera can read the markers
SQUARE = 0.044  # m; the most that fits both A4 and Letter paper
CELLS = 8  # along a square: a marker's four bits, its black border and a white margin
MARKS = {"A": (-3, -2), "B": (3, -2), "C": (3, 2), "D": (-3, 2)}  # the outer corners, in squares
MIN_MARKERS = 2  # that agree; they only say roughly where to compare the frame with the pattern
MIN_CORNERS = 10  # of 15
SEARCH_SIDES = (1280, 1920, 640)  # pixels; markers read best within a narrow range of sizes
MIN_LIKENESS = 0.8  # the correlation with the pattern around a corner that nothing covers
MAX_STRANGERS = 1  # markers out of place; glare can spoil one, and a loose one may lie beside the page
_ZOOM = 4  # pixels to a cell, when a frame is compared with the pattern
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-5)


class Sighting(NamedTuple):
    """Points (N, 2) of a level plane, in metres, and the column and row where a frame shows each."""

    points: np.ndarray
    pixels: np.ndarray


def check_square(square: float) -> None:
    low, high = SQUARE_RANGE
    hint = " Is it in millimetres?" * (square > high)
    require(low <= square <= high, f"--square is {square}, outside {low} to {high} metres.{hint}")


def pattern() -> np.ndarray:
    """(rows, columns) of cells, true where the board is white."""
    size = (SQUARES[0] * CELLS * 10, SQUARES[1] * CELLS * 10)
    return _board().generateImage(size)[5::10, 5::10] > 127


def find_board(image: Image, square: float, name: str) -> Sighting:
    """The board's inner corners, to a small fraction of a pixel."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    sharpened = cv2.addWeighted(
        cv2.GaussianBlur(grey, (0, 0), 0.6), 3, cv2.GaussianBlur(grey, (0, 0), 2), -2, 0
    )
    most = 0
    for side, source in product(SEARCH_SIDES, (grey, sharpened)):
        homography = _from_markers(source, side)
        if homography is None:
            continue
        corners, pixels = _refined(grey, homography)
        # The corners fix the homography better than the markers did, which finds more of them.
        for _ in range(3):
            known = len(corners)
            homography = cv2.findHomography(corners, pixels)[0] if known > SQUARES[0] else None
            if homography is None:
                break
            corners, pixels = _refined(grey, homography)
            if len(corners) == known >= MIN_CORNERS:
                require(
                    _strangers(grey, homography) <= MAX_STRANGERS,
                    f"{name} shows another ChArUco board than slotpush's, such as a bought one or OpenCV's "
                    "legacy pattern. Print the page from `slotpush calibrate board`, and use that.",
                )
                require(
                    not _lacks_last_row(corners, homography, grey.shape),
                    f"{name} does not show the board's last row. Uncover it, or if this is another board, "
                    "print the page from `slotpush calibrate board`.",
                )
                return Sighting((corners - np.array(SQUARES) / 2) * (square, -square), pixels)
        most = max(most, len(corners))
    found = f"shows only {most} of the board's corners" if most else "shows no board"
    raise SlotpushError(
        f"{name} {found}. Lay the page from `slotpush calibrate board` flat and in full view, sharp, without "
        "glare and not mirrored; a different board will not do. If a square is under 20 pixels wide, print a "
        "larger one with --square."
    )


def _board() -> cv2.aruco.CharucoBoard:
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    return cv2.aruco.CharucoBoard(SQUARES, 1.0, (CELLS - 2) / CELLS, markers)


def _from_markers(grey: np.ndarray, side: int) -> np.ndarray | None:
    """Roughly, the homography from squares, counted from the board's top left, to pixels."""
    scale, board = side / max(grey.shape), _board()
    method = cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
    resized = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=method)
    options = cv2.aruco.DetectorParameters()
    options.minMarkerDistanceRate = 0.05  # or the white square around a marker is taken for its outline
    outlines, ids, _ = cv2.aruco.ArucoDetector(board.getDictionary(), options).detectMarkers(resized)
    places = np.array(board.getObjPoints())[..., :2]
    markers = np.array(ids if len(outlines) else [], int).ravel()
    ours = markers < len(places)
    if ours.sum() < MIN_MARKERS:
        return None
    pixels = (np.reshape(outlines, (-1, 4, 2))[ours].reshape(-1, 2) + 0.5) / scale - 0.5
    tolerance = np.linalg.norm(pixels[0] - pixels[1]) / 4
    homography, agree = cv2.findHomography(
        places[markers[ours]].reshape(-1, 2), pixels, cv2.RANSAC, tolerance
    )
    return homography if np.count_nonzero(agree) >= 4 * MIN_MARKERS else None


def _strangers(grey: np.ndarray, homography: np.ndarray) -> int:
    """How many markers, on the board or just round it, are not the pattern's.

    Another ChArUco board has the same corners, and can have a few markers in the same places.
    """
    columns, rows = SQUARES[0] + 2, SQUARES[1] + 2
    side = CELLS * _ZOOM
    to_squares = np.array([[1, 0, 0.5 - side], [0, 1, 0.5 - side], [0, 0, side]]) / side
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    seen = cv2.warpPerspective(grey, homography @ to_squares, (columns * side, rows * side), flags=flags)
    cells = cv2.resize(seen, (columns * CELLS, rows * CELLS), interpolation=cv2.INTER_AREA)
    found, wanted = (
        image.reshape(rows, CELLS, columns, CELLS).swapaxes(1, 2).reshape(-1, CELLS, CELLS).astype(float)
        for image in (cells, np.pad(pattern(), CELLS))
    )
    bits = np.pad(np.ones((CELLS - 4, CELLS - 4), bool), 2)
    margin = ~np.pad(np.ones((CELLS - 2, CELLS - 2), bool), 1)
    white = np.indices((rows, columns)).sum(axis=0).ravel() % 2 == 1
    is_marker = _correlation(found[:, ~bits], margin[~bits].astype(float)) > MIN_LIKENESS
    return int((white & is_marker & (_correlation(found[:, bits], wanted[:, bits]) < 0.5)).sum())


def _lacks_last_row(corners: np.ndarray, homography: np.ndarray, shape: tuple[int, ...]) -> bool:
    """A board of one row less is otherwise the same. A row that leaves the frame says nothing."""
    ends = cv2.perspectiveTransform(np.array([[(0, SQUARES[1]), SQUARES]], float), homography)
    return bool(corners[:, 1].max() < SQUARES[1] - 1 and ((ends >= 0) & (ends < shape[::-1])).all())


def _correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the last axis; 0 where either is constant."""
    a, b = (values - values.mean(axis=-1, keepdims=True) for values in (a, b))
    return (a * b).sum(axis=-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1) + 1e-9)


def _refined(grey: np.ndarray, homography: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Align the four squares around each inner corner with the pattern.

    OpenCV's own corner refinement sees only the few pixels between two markers. A page's small errors grow
    tenfold towards the workspace's corners, so every edge is needed.
    """
    side = CELLS * _ZOOM
    to_squares = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, side]]) / side
    warp = homography @ to_squares
    ends = cv2.perspectiveTransform(np.array([[[0.0, 0.0], [SQUARES[0] * side, 0.0]]]), warp)[0]
    step = float(np.linalg.norm(ends[1] - ends[0])) / (SQUARES[0] * side)  # frame pixels to one of ours
    source = cv2.GaussianBlur(grey, (0, 0), min(step, 40) / 2) if step > 1 else grey
    size, flags = (SQUARES[0] * side, SQUARES[1] * side), cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    seen = cv2.warpPerspective(source.astype(np.float32), warp, size, flags=flags)
    sharp = np.kron(pattern(), np.ones((_ZOOM, _ZOOM))).astype(np.float32)
    wanted = cv2.GaussianBlur(sharp, (0, 0), _ZOOM / 3)
    reach = side - _ZOOM // 2  # ends in the white margins, short of the next edge
    corners, shifted = [], []
    for corner in np.array(_board().getChessboardCorners())[:, :2].round():
        x, y = (corner * side - reach).astype(int)
        patch = wanted[y : y + 2 * reach, x : x + 2 * reach]
        start = np.array([[1, 0, x], [0, 1, y]], np.float32)
        try:
            likeness, shift = cv2.findTransformECC(patch, seen, start, cv2.MOTION_TRANSLATION, _UNTIL)
        except cv2.error:  # how it says that the two are not alike at all
            continue
        if likeness >= MIN_LIKENESS:
            corners.append(corner)
            shifted.append((shift[:, 2] + reach) / side)
    if not corners:
        return np.empty((0, 2)), np.empty((0, 2))
    return np.array(corners, float), cv2.perspectiveTransform(np.array([shifted], float), homography)[0]
