"""The board as a one-page PDF. A picture file would be printed at whatever size its viewer chose."""

from pathlib import Path

import numpy as np

from slotpush.core.errors import require
from slotpush.core.formats.files import written_aside
from slotpush.workflows.calibrate.board import CELLS, MARKS, SQUARE, SQUARES, check_square, pattern

PAGE = (0.279, 0.21)  # m, at the default square: what A4 and Letter paper have in common
POINTS_PER_METRE = 72 / 0.0254


def write_board(path: Path, square: float = SQUARE) -> tuple[float, float]:
    """Returns the page's width and height, in metres."""
    check_square(square)
    require(path.suffix.lower() == ".pdf", f"The board is a PDF file, so {path} must end in .pdf.")
    width, height = (side * square / SQUARE for side in PAGE)
    unit = square * POINTS_PER_METRE
    page = (width * POINTS_PER_METRE, height * POINTS_PER_METRE)
    centred = f"{unit:.4f} 0 0 {unit:.4f} {page[0] / 2:.4f} {page[1] / 2:.4f} cm"
    with written_aside(path) as aside:
        aside.write_bytes(_pdf(page, "\n".join([centred, *_drawing(square)])))
    return width, height


def _drawing(square: float) -> list[str]:
    """PDF operators, in squares from the board's centre."""
    left, top, cell = -SQUARES[0] / 2, SQUARES[1] / 2, 1 / CELLS
    black = np.argwhere(~pattern())
    # One fill for all cells, so that no seam shows between them.
    lines = [f"{left + column * cell} {top - (row + 1) * cell} {cell} {cell} re" for row, column in black]
    lines += ["f", "0.006 w"]
    for name, (x, y) in MARKS.items():
        lines.append(f"{x - 0.06} {y} m {x + 0.06} {y} l {x} {y - 0.1} m {x} {y + 0.1} l S")
        lines.append(_text(name, x - 0.04, y + (0.14 if y > 0 else -0.24), 0.13))
    caption = (
        f"slotpush board, square {square:g} m. Print at 100%: A to B must measure "
        f"{SQUARES[0] * square * 1000:.4g} mm. x runs from A to B, y from A to D."
    )
    return [*lines, _text(caption, left + 0.5, -top - 0.24, 0.085)]


def _text(words: str, x: float, y: float, size: float) -> str:
    return f"BT /F 1 Tf {size} 0 0 {size} {x:.3f} {y:.3f} Tm ({words}) Tj ET"


def _pdf(page: tuple[float, float], content: str) -> bytes:
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /ViewerPreferences << /PrintScaling /None >> >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {page[0]:.4f} {page[1]:.4f}] /Contents 4 0 R "
        "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
    ]
    body, index = "%PDF-1.6\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, entry in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{entry}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + index + trailer).encode("ascii")
