from collections import Counter
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import shapely
import trimesh

from slotpush import SlotpushError
from slotpush.core.geometry import place
from slotpush.core.library.polygon import diameter
from slotpush.core.setup import Setup
from slotpush.sim.objects.library import load_library
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.shapes import novel_parts
from slotpush.sim.table import Table

BAR = np.array([[-0.04, -0.015], [0.04, -0.015], [0.04, 0.015], [-0.04, 0.015]])


@pytest.fixture
def table():
    table = Table(Setup())
    yield table
    table.close()


def library_of(mesh, folder, keys=""):
    mesh.export(folder / "part.ply")
    (folder / "parts.yaml").write_text(f"objects:\n- {{name: part, mesh: part.ply, {keys}}}")
    return folder / "parts.yaml"


def test_the_builtin_library_has_30_objects_that_neither_shape_nor_colour_identifies():
    parts = load_library(None)
    assert len({(part.outline.tobytes(), part.color) for part in parts}) == len(parts) == 30
    assert all(0.05 <= diameter(part.outline) <= 0.09 for part in parts)
    assert min(Counter(part.outline.tobytes() for part in parts).values()) > 1
    assert min(Counter(part.color for part in parts).values()) > 1
    assert {part.name.partition("_")[2]: part.symmetry for part in parts} == {
        **{"t": 1, "l": 1, "u": 1, "arrow": 1, "bar": 2, "triangle": 3},
        **{"square": 4, "cross": 4, "hexagon": 6, "disc": 0},
    }


@pytest.mark.parametrize("parts", [load_library(None), novel_parts()], ids=["builtin", "novel"])
def test_few_shapes_are_round_and_a_third_are_concave_with_no_symmetry(parts):
    hard = [p for p in parts if p.symmetry == 1 and p.polygon.area < 0.95 * p.polygon.convex_hull.area]
    assert 10 * sum(part.symmetry == 0 for part in parts) <= len(parts) <= 3 * len(hard)


def test_convex_pieces_make_up_the_outline_less_its_holes():
    frame = Part("frame", BAR, (0, 0, 0), holes=(BAR / 3 + (0.01, 0),))
    for part in (frame, *load_library(None), *novel_parts()[::2]):
        pieces = shapely.union_all([shapely.Polygon(piece).convex_hull for piece in part.pieces])
        assert pieces.symmetric_difference(part.polygon).area < 0.005 * part.polygon.area
    assert frame.symmetry == 1
    np.testing.assert_allclose(frame.polygon.centroid.coords[0], 0, atol=1e-12)


def test_a_concave_mesh_collides_by_its_outline_and_not_its_hull(table, tmp_path):
    cup = shapely.box(-0.04, -0.04, 0.04, 0.04) - shapely.box(-0.02, -0.02, 0.02, 0.05)
    parts = load_library(library_of(trimesh.creation.extrude_polygon(cup, 0.02), tmp_path))
    table.reset(parts, start := np.array([[*cup.centroid.coords[0], 0]]))
    assert table.push(np.array([0, 0.07, 0, -0.01]))
    np.testing.assert_allclose(table.physics.poses(), start, atol=3e-4)
    assert table.push(np.array([0, 0.07, 0, -0.042]))
    assert table.physics.poses()[0, 1] - start[0, 1] == pytest.approx(-0.03, abs=0.002)


def test_a_pose_is_the_centroid_and_a_push_through_the_centre_of_mass_hardly_turns(table, tmp_path):
    ramp = trimesh.convex.convex_hull([(*p, z) for p in BAR for z in (0, 0.03 * (p[0] > 0))])
    (part,) = load_library(library_of(ramp, tmp_path, "friction: 0.7, mass: 0.4"))
    assert (part.friction, part.mass) == (0.7, 0.4)
    np.testing.assert_allclose(part.centre_of_mass, (0.08 / 6, 0), atol=1e-5)
    table.reset([part], pose := np.array([[0.1, -0.05, 2.0]]))
    np.testing.assert_allclose(table.physics.poses(), pose, atol=1e-9)
    image, labels = table.look()
    shown = table.setup.workspace.to_points(np.argwhere(labels)[:, ::-1].astype(float), image.shape)
    np.testing.assert_allclose(shown.mean(axis=0), pose[0, :2], atol=5e-4)
    turns = []
    for tried in (part, replace(part, centre_of_mass=(0, 0))):
        table.reset([tried], np.zeros((1, 3)))
        table.push(np.array([0.08 / 6, -0.03, 0.08 / 6, 0.02]))
        turns.append(abs(table.physics.poses()[0, 2]))
    assert turns[0] < 0.1 < 0.3 < turns[1]


def test_the_camera_sees_each_colour_of_a_mesh_where_it_is(table, tmp_path):
    colors = {(-1, -1): (250, 0, 0), (1, -1): (0, 250, 0), (1, 1): (0, 0, 250), (-1, 1): (250, 250, 0)}
    boxes = [trimesh.creation.box((0.04,) * 3).apply_translation((x / 50, y / 50, 0)) for x, y in colors]
    for box, color in zip(boxes, colors.values(), strict=True):
        box.visual.vertex_colors = (*color, 255)
    (part,) = load_library(library_of(trimesh.util.concatenate(boxes), tmp_path))
    table.reset(
        [replace(part, surface=tuple(patch.painted((9, 9, 9)) for patch in part.surface))],
        pose := np.array([[0.1, 0.05, 1.0]]),
    )
    table.reset([part], pose)  # PyBullet must not keep the texture that this file name had before
    image = table.frame()
    pixels = table.setup.workspace.to_pixels(place(np.array(list(colors)) / 50, pose[0]), image.shape)
    columns, rows = pixels.round().astype(int).T
    np.testing.assert_allclose(image[rows, columns], list(colors.values()), atol=3)


def test_a_library_with_fewer_objects_than_the_task_needs(tmp_path):
    library = library_of(trimesh.creation.box((0.04,) * 3), tmp_path)
    with pytest.raises(SlotpushError, match=r"needs 5 objects.*Add objects"):
        gym.make("slotpush/Tabletop-v0", library=library)
