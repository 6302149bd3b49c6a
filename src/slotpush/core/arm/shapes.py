"""An arm's moving links as convex hulls: its URDF's collision shapes, or capsules where those are missing."""

import os
import warnings
from pathlib import Path
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.arm.urdf import TIP
from slotpush.core.errors import SlotpushError
from slotpush.core.geometry import as_complex
from slotpush.core.tool import Tool

THICKNESS, RADIUS_RANGE = 0.08, (0.02, 0.07)  # a capsule's radius: this share of the arm's length, in metres
BARE = 0.06  # m above the tip that a capsule leaves to the pusher
SLEEVE = 0.012  # m; what lies this near the pusher, such as the end of a jaw, is a part of it
OVERHANG = 0.005  # m; a gripper that reaches further past the tip cannot be mounted
GRAIN = 0.01  # m between the points of a surface, where the pusher is cut out of it
SKIN = 0.0005  # m; it gives a flat shape a volume
_SPHERE = trimesh.creation.icosphere(2).vertices

Hulls = dict[str, list[np.ndarray]]  # for each link, sets of points (P, 3) in its frame


class Shapes:
    """`links` leaves out the pusher, which is there to touch things. A blade faces the tool's x."""

    def __init__(self, arm: Kinematics, tool: Tool) -> None:
        self._arm, self._data, chain = arm, mujoco.MjData(arm.model), arm.chain
        mujoco.mj_kinematics(arm.model, self._data)
        hand = arm.model.body(arm.model.jnt_bodyid[-1]).name
        self._wrist = self._moved(np.zeros(3), hand, TIP)
        length = max(BARE, arm.tip[2], -self._wrist[2])
        self.pusher = _cylinder(np.zeros(3), np.array([0, 0, -length]), tool.radius)  # in the tip's frame
        if tool.width:
            self.pusher = trimesh.bounds.corners(
                [(-tool.radius, -tool.span, -length), (tool.radius, tool.span, 0)]
            )
        meshes = {
            link: [_mesh(shape, arm.urdf) for shape in shapes] for link, shapes in chain.collisions.items()
        }
        shapeless = not any(meshes.values())
        self.guessed = [link for link in chain.links if shapeless or any(m is None for m in meshes[link])]
        found = {link: [mesh for mesh in each if mesh is not None] for link, each in meshes.items()}
        on_hand = [link for link in found if arm.model.body(link).weldid == arm.model.body(hand).id]
        for link in self._unmounted({link: found[link] for link in on_hand}):
            found[link] = []
        points = {
            link: [self._beside(mesh, link, tool) if link in on_hand else mesh.vertices for mesh in each]
            for link, each in found.items()
        }
        for link, capsule in self._capsules(hand):
            points[link].append(capsule)
        hulls = {link: [_hull(cloud) for cloud in each if len(cloud) > 3] for link, each in points.items()}
        self.links: Hulls = {link: each for link, each in hulls.items() if each}

    def _capsules(self, hand: str) -> list[tuple[str, np.ndarray]]:
        """From each guessed link to the next. Those near the tool end flat, so as not to bulge past it."""
        links, last = self._arm.chain.links, self._arm.chain.links.index(hand)
        steps = [self._arm.model.body(link).pos for link in links[1:]]
        radius = float(np.clip(THICKNESS * np.linalg.norm(steps, axis=1).sum(), *RADIUS_RANGE))
        capsules = []
        for link, step in zip(links[:last], steps, strict=False):
            if link in self.guessed:
                ends = _cylinder if np.allclose(self._moved(self._wrist, TIP, link), step) else _capsule
                capsules.append((link, ends(np.zeros(3), step, radius)))
        end = np.array([0, 0, -max(BARE, self._arm.tip[2])])
        if set(links[last:]) & set(self.guessed) and end[2] > self._wrist[2] + GRAIN:
            capsules.append((hand, _cylinder(np.zeros(3), self._moved(end, TIP, hand), radius)))
        return capsules

    def _unmounted(self, on_hand: dict[str, list[trimesh.Trimesh]]) -> list[str]:
        """A maker's URDF often has a gripper where the pusher now is. These are the links of such a one."""
        model, chain = self._arm.model, self._arm.chain.links

        def branch(link: str) -> str:
            parent = model.body(model.body(link).parentid[0]).name
            return link if parent in chain else branch(parent)

        branches = {link: branch(link) for link in on_hand if link not in chain}
        beyond = {
            root
            for link, root in branches.items()
            if any(self._moved(mesh.vertices, link, TIP)[:, 2].max() > OVERHANG for mesh in on_hand[link])
        }
        for root in sorted(beyond):
            warnings.warn(
                f"`{root}` of {self._arm.urdf.name} reaches past the pusher's tip, so it is taken to be off "
                "the arm, and is not checked for collisions. If it is mounted, `tip` is wrong.",
                stacklevel=1,
            )
        return [link for link, root in branches.items() if root in beyond]

    def _beside(self, mesh: trimesh.Trimesh, link: str, tool: Tool) -> np.ndarray:
        """The points of a surface that are no part of the pusher."""
        edges = mesh.vertices[mesh.edges_unique[mesh.edges_unique_length > GRAIN]]
        shares = np.linspace(0, 1, 20)[:, None, None]
        between = edges[:, 0] + shares * (edges[:, 1] - edges[:, 0])
        points = np.vstack([mesh.vertices, between.reshape(-1, 3)])
        return points[tool.gaps(as_complex(self._moved(points, link, TIP))) > SLEEVE]

    def _moved(self, points: np.ndarray, source: str, target: str) -> np.ndarray:
        """From one link's frame to another's, with every joint at zero."""
        a, b = self._data.body(source), self._data.body(target)
        return (points @ a.xmat.reshape(3, 3).T + a.xpos - b.xpos) @ b.xmat.reshape(3, 3)


def _capsule(start: np.ndarray, end: np.ndarray, radius: float) -> np.ndarray:
    return np.vstack([start + radius * _SPHERE, end + radius * _SPHERE])


def _cylinder(start: np.ndarray, end: np.ndarray, radius: float) -> np.ndarray:
    if np.linalg.norm(end - start) < SKIN:
        return np.zeros((0, 3))
    return trimesh.creation.cylinder(radius, segment=[start, end], sections=16).vertices


def _hull(points: np.ndarray) -> np.ndarray:
    """The outermost point in each of many directions, which is few enough for quick checks."""
    outermost, direction = np.unique((_SPHERE @ points.T).argmax(1), return_index=True)
    return points[outermost] + SKIN * _SPHERE[direction]


def _mesh(collision: Element, urdf: Path) -> trimesh.Trimesh | None:
    """In its link's frame. None if it is a file that cannot be found or read."""
    shape, origin = collision.find("geometry/*"), collision.find("origin")

    def numbers(element: Element | None, key: str, default: str = "") -> np.ndarray:
        return np.array((default if element is None else element.get(key, default)).split(), float)

    try:
        mesh: trimesh.Trimesh | None
        match None if shape is None else shape.tag:
            case "box":
                mesh = trimesh.creation.box(numbers(shape, "size"))
            case "sphere":
                mesh = trimesh.creation.icosphere(2, *numbers(shape, "radius"))
            case "cylinder":
                mesh = trimesh.creation.cylinder(numbers(shape, "radius")[0], numbers(shape, "length")[0])
            case "mesh" if shape is not None and (mesh := _load(shape.get("filename", ""), urdf)):
                mesh.vertices = mesh.vertices * numbers(shape, "scale", "1")
            case _:
                return None
        assert mesh is not None
        turn = Rotation.from_euler("xyz", numbers(origin, "rpy", "0 0 0"))
        mesh.vertices = mesh.vertices @ turn.as_matrix().T + numbers(origin, "xyz", "0 0 0")
    except (ValueError, IndexError, TypeError) as error:
        raise SlotpushError(f"A <collision> of {urdf} cannot be read: {error}. Mend or remove it.") from error
    return mesh


def _load(name: str, urdf: Path) -> trimesh.Trimesh | None:
    """A `package://` name is looked for in the sourced ROS packages, and in the folders above the URDF."""
    scheme, _, rest = name.rpartition("://")
    places = [urdf.parent / rest]
    if scheme == "package":
        prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
        folders = [*(Path(prefix, "share") for prefix in prefixes), *urdf.resolve().parents]
        places += [folder / rest for folder in folders]
        places += [folder / rest.partition("/")[2] for folder in urdf.resolve().parents[:2]]
    if (file := next((place for place in places if place.is_file()), None)) is None:
        return None
    try:
        mesh = trimesh.load(file, force="mesh", skip_materials=True)
    except Exception:  # each of trimesh's readers fails in its own way
        return None
    return mesh if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces) else None
