import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.core.library import read_outlines
from slotpush.core.library.polygon import centroid, is_simple

WEDGE = "polygon: [[-0.05, -0.05], [0.10, -0.05], [-0.05, 0.10]]"
TYPED = f'objects:\n  - name: wedge\n    {WEDGE}\n    color: "#d02020"\n    height: 0.02\n'


@pytest.mark.parametrize(
    "data",
    [
        TYPED.encode(),
        TYPED.replace("\n", "\r\n").encode("utf-8-sig"),
        TYPED.replace("0.02", "2e-2").replace("-0.05", "\N{MINUS SIGN}.05").encode(),
        TYPED.replace('"#d02020"', "D02020").encode(),
        TYPED.replace("0.10]]", "0.10], [-0.05, -0.05]]").encode(),
    ],
)
def test_a_polygon_as_people_type_it(tmp_path, data):
    (path := tmp_path / "parts.yaml").write_bytes(data)
    (wedge,) = read_outlines(path)
    assert (wedge.name, wedge.color, wedge.height) == ("wedge", (208, 32, 32), 0.02)
    np.testing.assert_allclose(wedge.outline, [[-0.05, -0.05], [0.1, -0.05], [-0.05, 0.1]], atol=1e-12)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("polygon: [[0, 0], [0.05, 0.05], [0.05, 0], [0, 0.06]]", "crosses itself.*in order"),
        ("polygon: [[0, 0], [0.05, 0], [0.1, 0]]", "no area"),
        ("polygon: [[0, 0], [50, 0], [0, 50]]", "millimetres"),
        ("polygon: [[0, 0], [.nan, 0], [0, 0.05]]", "plain number"),
        ("polygon: [[0, 0], [NaN, 0], [0, 0.05]]", "not a finite number"),
        (f"polygon: {[[i / 1e4, i % 2 / 100] for i in range(501)]}", "501 corners.*500"),
        (f"{WEDGE}\n    colour: d02020", "Did you mean `color`"),
        (f"{WEDGE}\n    color: #d02020", "starts a comment"),
        (f"{WEDGE}\n    color: red", "six hex digits"),
        (f"{WEDGE}\n    mass: 1,5", "decimal point"),
        (f"{WEDGE}\n    scale: 2", "is for a mesh"),
        (f"{WEDGE}\n    mesh: a.stl", "either `mesh` or `polygon`"),
        (f"{WEDGE}\n  - name: odd\n    {WEDGE}", "used twice"),
        ("mesh: a.stl\n    height: 0.02", "its own height"),
        ("mesh: a.stl\n    up: w", "Choose from: x, y, z"),
        ("mesh: a.stl", "no mesh at .*a.stl"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_names_the_file_the_object_and_the_cause(tmp_path, entry, cause):
    (path := tmp_path / "parts.yaml").write_text(f"objects:\n  - name: odd\n    {entry}\n")
    with pytest.raises(SlotpushError, match=rf"parts.yaml, objects entry \d \(odd\): .*{cause}"):
        read_outlines(path)


def test_too_many_objects_are_refused_before_any_mesh_is_opened(tmp_path):
    entries = "".join(f"- {{name: n{i}, mesh: absent.stl}}\n" for i in range(201))
    (path := tmp_path / "parts.yaml").write_text(f"objects:\n{entries}")
    with pytest.raises(SlotpushError, match="201 entries, over the limit of 200"):
        read_outlines(path)


def test_a_ring_is_simple_unless_it_meets_itself_or_another():
    square = np.array([[0, 0], [4, 0], [4, 4], [0, 4.0]])
    hole = square / 4 + 1
    assert is_simple(square, hole) and not is_simple(square[[0, 2, 1, 3]])
    assert not is_simple(square, np.array([[0, 2], [1, 1], [1, 3.0]]))
    np.testing.assert_allclose(centroid(square, [hole]), [(16 * 2 - 1.5) / 15] * 2)
