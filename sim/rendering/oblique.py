"""Raw frames of a camera that stands anywhere, with any lens.

All views from one point hold the same rays. So PyBullet draws each object from the camera's position onto a
level canvas, at the height that frames are rectified to, and the lens is a remapping of that canvas.
"""

import cv2
import numpy as np
import pybullet

from slotpush.core.camera.images import Image
from slotpush.core.camera.rectification import IMAGE_SIZE, pixel_map
from slotpush.core.geometry import place
from slotpush.core.setup import Setup
from slotpush.sim.physics import Physics
from slotpush.sim.rendering.background import cast_shadows
from slotpush.sim.rendering.fixtures import painted
from slotpush.sim.rendering.randomization import Look
from slotpush.sim.rendering.top_down import Picture

CANVAS_SIZE = 600  # pixels along the workspace's longer side: finer than a raw frame, which smooths edges
CANVAS_MARGIN = 0.12  # m around the workspace, for an object that is pushed out of it
TOP_DEPTH = 1e-4  # m; what lies this near an object's top plane is its top face. A solid's is its upper half


class ObliqueView:
    def __init__(self, look: Look, setup: Setup, resolution: int = IMAGE_SIZE) -> None:
        self.look, self._height = look, setup.object_height
        workspace = setup.workspace
        self._backdrop = painted(look.backdrop, setup.walls, workspace, look.camera)
        self._pitch = max(workspace.width, workspace.height) / CANVAS_SIZE / (resolution / IMAGE_SIZE)
        self._corner = (workspace.half + CANVAS_MARGIN) * (-1, 1)  # the centre of the canvas's first pixel
        self._size = np.ceil(self._to_canvas(-self._corner)).astype(int)
        shape = workspace.image_shape(resolution)

        def from_raw(pixels: np.ndarray) -> np.ndarray:
            return self._to_canvas(look.camera.to_points(pixels, self._height).clip(-5, 5))

        def from_top_down(pixels: np.ndarray) -> np.ndarray:
            raw = look.calibration.to_pixels(workspace.to_points(pixels, shape), self._height)
            return from_raw(np.nan_to_num(raw))

        self._raw_map = pixel_map(from_raw, look.camera.intrinsics.shape).copy()
        self._label_map = np.round(pixel_map(from_top_down, shape)).astype(np.int16)

    def capture(self, physics: Physics) -> Picture:
        """A raw frame, and labels of the objects' visible top faces in the view that it rectifies to."""
        look = self.look
        canvas, tops = np.zeros((*self._size[::-1], 4), np.uint8), np.zeros(self._size[::-1], np.uint8)
        poses = physics.poses()
        prisms = [(place(p.outline, pose), p.height) for p, pose in zip(physics.parts, poses, strict=True)]
        for index, prism in enumerate(prisms):
            self._draw(physics, index, *prism, canvas, tops)
        objects = cv2.remap(canvas, self._raw_map, None, cv2.INTER_LINEAR)
        clear = cv2.cvtColor(255 - cv2.extractChannel(objects, 3), cv2.COLOR_GRAY2RGB)
        table = cv2.multiply(
            cast_shadows(self._backdrop, prisms, look.camera, look.lamp), clear, scale=1 / 255
        )
        frame = np.asarray(cv2.add(table, cv2.cvtColor(objects, cv2.COLOR_RGBA2RGB)), np.uint8)
        labels = np.asarray(cv2.remap(tops, self._label_map, None, cv2.INTER_NEAREST), np.uint8)
        return look.sensor.expose(frame) if look.sensor else frame, labels

    def _to_canvas(self, points: np.ndarray) -> np.ndarray:
        return (points - self._corner) * (1, -1) / self._pitch

    def _draw(
        self, physics: Physics, index: int, outline: np.ndarray, height: float, canvas: Image, tops: Image
    ) -> None:
        """Render the patch of the canvas that one object covers. Empty pixels cost as much as full ones."""
        eye, lamp, body = self.look.camera.camera_position, self.look.lamp, physics.bodies[index]
        drop = eye[2] - self._height
        cover = self._to_canvas(
            np.concatenate([eye[:2] + (outline - eye[:2]) * drop / (eye[2] - z) for z in (0, height)])
        )
        (x0, y0), (x1, y1) = np.clip([cover.min(0) - 2, cover.max(0) + 4], 0, self._size).astype(int).tolist()
        if x0 == x1 or y0 == y1:
            return
        # The renderer samples a pixel at its lower left corner.
        xs = self._corner[0] + np.arange(x0, x1 + 1) * self._pitch - eye[0]
        ys = self._corner[1] - np.arange(y0 - 1, y1) * self._pitch - eye[1]
        near = max(eye[2] - max(part.height for part in physics.parts) - 0.01, 0.01)  # clips a parked arm
        far = eye[2] + 0.01
        window = np.array([xs[0], xs[-1], ys[-1], ys[0]]) * near / drop
        _, _, rgba, depth, bodies = physics.bullet.getCameraImage(
            x1 - x0,
            y1 - y0,
            pybullet.computeViewMatrix(eye, (*eye[:2], 0), (0, 1, 0)),
            pybullet.computeProjectionMatrix(*window, near, far),
            renderer=pybullet.ER_TINY_RENDERER,
            lightDirection=lamp.direction,
            lightAmbientCoeff=(1 - lamp.direct) * lamp.wall_ambient,
            lightDiffuseCoeff=lamp.direct,
            lightSpecularCoeff=0.0,
        )
        shape = (y1 - y0, x1 - x0)
        rows, columns = np.nonzero(np.reshape(bodies, shape) == body)
        below = far * near / (far - (far - near) * np.reshape(depth, shape)[rows, columns].astype(float))
        centre, turn = physics.bullet.getBasePositionAndOrientation(body)
        up = np.array(pybullet.getMatrixFromQuaternion(turn)[2::3])
        along = (xs[columns] * up[0] + ys[rows + 1] * up[1]) / drop - up[2]
        part = physics.parts[index]
        top = (eye - centre) @ up + below * along > (0 if part.surface else height / 2 - TOP_DEPTH)
        colors = np.asarray(rgba, np.uint8).reshape(*shape, 4)[rows, columns]
        colors[:, 3] = 255
        if not part.surface:  # a level face gets all the light, as the table does
            colors[top, :3] = part.color
        canvas[rows + y0, columns + x0] = colors
        tops[rows[top] + y0, columns[top] + x0] = index + 1
