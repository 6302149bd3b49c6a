import time

import numpy as np
import PIL.Image
import pytest
import shapely
import trimesh
from scipy.spatial.transform import Rotation

from slotpush import SlotpushError
from slotpush.core.camera.images import write_image
from slotpush.core.library.entries import read_entries
from slotpush.core.library.mesh import measure
from slotpush.core.library.resting import centre_of_mass, rest

ELL = shapely.Polygon(np.array([[0, 0], [70, 0], [70, 20], [20, 20], [20, 50], [0, 50]]) / 1000)
CENTRED = shapely.transform(ELL, lambda points: points - ELL.centroid.coords[0])


def ell():
    return trimesh.creation.extrude_polygon(ELL, 0.025).apply_translation((0.3, -0.2, 0.1))


def measured(path, keys=""):
    (library := path.with_name("parts.yaml")).write_text(
        f"objects:\n- {{name: part, mesh: {path.name}, {keys}}}", encoding="utf-8"
    )
    return measure(read_entries(library)[0])


def saved(mesh, path):
    path.write_bytes(
        data.encode() if isinstance(data := mesh.export(file_type=path.suffix[1:].lower()), str) else data
    )
    return path


def is_the_ell(solid):
    exact = shapely.Polygon(solid.seen.outline).hausdorff_distance(CENTRED) < 1e-5
    return exact and solid.seen.height == pytest.approx(0.025) and solid.turned == 0


@pytest.mark.parametrize("suffix", [".obj", ".stl", ".STL", ".ply", ".glb"])
def test_an_off_centre_concave_mesh_in_any_format_and_folder(tmp_path, suffix):
    (folder := tmp_path / "Größe 部品").mkdir()
    solid = measured(saved(ell(), folder / f"équerre 1{suffix}"))
    assert is_the_ell(solid)
    np.testing.assert_allclose(solid.centre_of_mass, (0, 0, 0.0125), atol=1e-5)


def test_an_obj_as_windows_saves_it(tmp_path):
    text = ell().export(file_type="obj", header=None).lstrip()
    (tmp_path / "a.obj").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert is_the_ell(measured(tmp_path / "a.obj"))


def test_y_up_in_millimetres(tmp_path):
    mesh = ell().apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
    assert is_the_ell(measured(saved(mesh.apply_scale(1000), tmp_path / "a.stl"), "up: Y, scale: 0.001"))


@pytest.mark.parametrize("missing", [(0, 0, -1), (0, 0, 1), (-1, 0, 0)])
def test_a_mesh_that_is_not_watertight(tmp_path, missing):
    mesh = ell()
    mesh.update_faces(mesh.face_normals @ missing < 0.9)
    solid = measured(saved(mesh, tmp_path / "a.obj"))
    assert is_the_ell(solid)
    np.testing.assert_allclose(solid.centre_of_mass, (0, 0, 0.0125), atol=1e-5)


def test_centre_of_mass_agrees_with_trimesh_whichever_way_the_triangles_face():
    rng = np.random.default_rng(0)
    for _ in range(10):
        mesh = trimesh.convex.convex_hull(rng.normal(size=(12, 3)) * 0.02)
        for triangles in (mesh.triangles, mesh.triangles[:, ::-1]):
            np.testing.assert_allclose(centre_of_mass(triangles), mesh.center_mass, atol=1e-9)


@pytest.mark.parametrize(
    ("mesh", "lean", "height"),
    [
        (trimesh.creation.box((0.03, 0.03, 0.08)), 0, 0.08),  # upright, and stable so
        (trimesh.creation.box((0.03, 0.03, 0.08)), 5, 0.08),  # settles back
        (trimesh.creation.box((0.03, 0.03, 0.08)), 45, 0.03),  # falls
        (trimesh.creation.box((0.02, 0.02, 0.15)), 0, 0.02),  # a rod on end
        (trimesh.creation.cylinder(0.015, 0.04), 90, 0.04),  # would roll
    ],
)
def test_a_stable_pose_is_kept_and_another_is_rested(tmp_path, mesh, lean, height):
    mesh = mesh.copy().apply_transform(trimesh.transformations.rotation_matrix(np.radians(lean), (1, 0, 0)))
    solid = measured(saved(mesh, tmp_path / "a.stl"))
    assert solid.stable
    assert solid.seen.height == pytest.approx(height, abs=1e-5)


def test_a_rested_solid_stays_as_it_is():
    points = ell().vertices - ell().center_mass
    for turn in Rotation.random(8, 0):
        first, stable = rest(turn.apply(points))
        assert stable
        np.testing.assert_array_equal(rest(turn.apply(points) @ first.T)[0], np.eye(3))


def test_a_ball_loads_but_is_not_stable(tmp_path):
    assert not measured(saved(trimesh.creation.icosphere(3, 0.02), tmp_path / "a.stl")).stable


def test_a_hole_is_kept(tmp_path):
    seen = measured(saved(trimesh.creation.annulus(0.015, 0.03, 0.02), tmp_path / "a.stl")).seen
    np.testing.assert_allclose(np.hypot(*seen.holes[0].T), 0.015, atol=2e-4)


@pytest.mark.parametrize("suffix", [".ply", ".obj"])
def test_a_mesh_brings_its_colour(tmp_path, suffix):
    mesh = ell()
    mesh.visual.vertex_colors = (10, 120, 240, 255)
    assert measured(saved(mesh, tmp_path / f"a{suffix}")).seen.color == (10, 120, 240)


ORANGE, LINEAR = (224, 128, 64), np.array([0.7454, 0.2159, 0.0513, 1])


@pytest.mark.parametrize(
    ("material", "vertices"),
    [
        ({"baseColorFactor": LINEAR}, None),
        (None, LINEAR),
        ({"baseColorFactor": np.ones(4)}, LINEAR),
        ({"baseColorFactor": LINEAR**0.5}, LINEAR**0.5),
        ({"baseColorTexture": PIL.Image.new("RGB", (4, 4), ORANGE)}, None),
        ({"baseColorTexture": PIL.Image.new("RGB", (4, 4), "white"), "baseColorFactor": LINEAR}, None),
    ],
    ids=["factor", "vertices", "white material", "product", "texture", "tinted texture"],
)
def test_gltf_colours_multiply_in_linear_light(tmp_path, material, vertices):
    mesh = ell()
    colors = (
        None
        if vertices is None
        else np.tile((255 * vertices).round().astype(np.uint8), (len(mesh.vertices), 1))
    )
    if material is None:
        mesh.visual.vertex_colors = colors
    else:
        material = trimesh.visual.material.PBRMaterial(**material)
        mesh.visual = trimesh.visual.TextureVisuals(mesh.vertices[:, :2], material)
        if colors is not None:
            mesh.visual.vertex_attributes["color"] = colors
    assert measured(saved(mesh, tmp_path / "a.glb")).seen.color == pytest.approx(ORANGE, abs=1)


def test_a_texture_is_laid_on_from_above(tmp_path):
    image = np.full((50, 70, 3), (200, 0, 0), np.uint8)
    image[:30] = (0, 0, 200)  # most of the image, but only the short arm of the L
    write_image(tmp_path / "top.png", image)
    assert measured(saved(ell(), tmp_path / "a.stl"), "texture: top.png").seen.color == (200, 0, 0)


URDF = """<robot name="r"><material name="blue"><color rgba="0 0 1 1"/></material>
<link name="a"><inertial><mass value="0.3"/></inertial><contact><lateral_friction value="0.8"/></contact>
<visual><geometry><mesh filename="package://kit/meshes/cube.stl" scale="0.07 0.02 0.025"/></geometry>
<material name="blue"/></visual></link>
<link name="b"><visual><origin xyz="0 0.005 0" rpy="0 0 1.5707963"/>
<geometry><box size="0.03 0.02 0.025"/></geometry><material name="blue"/></visual></link>
<joint name="j" type="fixed"><parent link="a"/><child link="b"/><origin xyz="-0.025 0.02 0"/></joint>
</robot>"""


@pytest.mark.parametrize("package", ["work/kit", "work", "install/share/kit"])
def test_a_urdf_with_a_package_links_and_materials(tmp_path, monkeypatch, package):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    (urdf := tmp_path / "work/urdf/a.urdf").parent.mkdir(parents=True)
    urdf.write_text(URDF)
    with pytest.raises(SlotpushError, match=r"package://kit/meshes/cube\.stl, which was not found"):
        measured(urdf)
    (tmp_path / package / "meshes").mkdir(parents=True)
    saved(trimesh.creation.box(), tmp_path / package / "meshes/cube.stl")
    solid = measured(urdf)
    assert is_the_ell(solid)
    assert (solid.mass, solid.friction, solid.seen.color) == (0.3, 0.8, (0, 0, 255))


def test_a_50_mb_stl(tmp_path):
    mesh = trimesh.creation.torus(30, 10, major_sections=1000, minor_sections=500, process=False)
    seen = measured(path := saved(mesh, tmp_path / "a.stl"), "scale: 0.001").seen
    assert path.stat().st_size > 50e6
    assert seen.height == pytest.approx(0.02, abs=1e-4)
    np.testing.assert_allclose(np.hypot(*seen.outline.T), 0.04, atol=2e-4)
    np.testing.assert_allclose(np.hypot(*seen.holes[0].T), 0.02, atol=2e-4)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.stl", ell().apply_scale(1000), "70 m across.*millimetres, set `scale` to 0.001"),
        ("a.stl", ell().apply_scale((1, 1, 0.04)), "1.0 mm tall"),
        ("a.stl", ell().apply_scale((1, 1, 1e-12)), "0.0 mm tall"),
        ("a.stl", ell() + ell().apply_translation((0.1, 0, 0)), "2 separate pieces"),
        ("a.obj", b"v 0 0 0\nv nan 0 0\nv 0 0.1 0.1\nf 1 2 3\n", "NaN"),
        ("a.obj", b"v 0 0 0\nv 0.1 0 0\n", "no triangles"),
        ("a.stl", b"", "Export it again"),
        ("a.stl", ell().export(file_type="stl")[:-99], "Export it again"),
        ("a.glb", b"not a mesh", "damaged"),
        ("a.urdf", URDF[:300].encode(), "damaged"),
        ("a.step", b"ISO-10303-21;", "not OBJ, STL, PLY, glTF or URDF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_mesh_names_the_object_and_the_cause(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.export(file_type="stl"))
    with pytest.raises(SlotpushError, match=rf"parts.yaml, objects entry 1 \(part\): .*{cause}"):
        measured(tmp_path / name)


def test_a_mesh_past_a_limit_is_refused_quickly(tmp_path):
    (tmp_path / "a.obj").write_bytes(b"v 0 0 0\nv 1 0 0\nv 0 1 0\n" + b"f 1 2 3\n" * 2_000_001)
    with (tmp_path / "a.stl").open("wb") as file:
        file.truncate(10**9)
    start = time.process_time()
    for name, limit in (("a.obj", "2,000,000 triangles"), ("a.stl", "101,000,000 bytes")):
        with pytest.raises(SlotpushError, match=f"over the limit of {limit}"):
            measured(tmp_path / name)
    assert time.process_time() - start < 1
