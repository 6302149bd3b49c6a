// The table's shapes as SVG elements. Lengths are metres in the table frame, and y points up.

const HANDLE_PIXELS = 11;
const ARROW_PIXELS = 12;

export function element(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

export function polygon(points, kind, attributes = {}) {
  return element("polygon", { points: points.join(" "), class: kind, ...attributes });
}

function placed(outline, [x, y, turn = 0]) {
  const [cos, sin] = [Math.cos(turn), Math.sin(turn)];
  return outline.map(([u, v]) => [x + u * cos - v * sin, y + u * sin + v * cos]);
}

function line([x1, y1], [x2, y2]) {
  return element("line", { x1, y1, x2, y2, class: "tether" });
}

export function target(object, row, pose) {
  const ghost = polygon(placed(object.outline, pose), "goal", { color: object.color, "data-row": row });
  return [line(object.at, pose), ghost];
}

// It stands above an object that is not turned. `pixel` is the length of one on the screen.
export function handle(object, row, pose, pixel) {
  const [[cx, cy]] = placed([[0, object.radius + 2 * HANDLE_PIXELS * pixel]], pose);
  const knob = element("circle", { cx, cy, r: HANDLE_PIXELS * pixel, class: "handle", "data-row": row });
  return [line(pose, [cx, cy]), knob];
}

function arrow([x0, y0, x1, y1], { radius, width }, pixel) {
  const [size, heading] = [ARROW_PIXELS * pixel, Math.atan2(y1 - y0, x1 - x0)];
  const [left, right] = placed([[-size, size / 2], [-size, -size / 2]], [x1, y1, heading]);
  const blade = [[1, 1], [-1, 1], [-1, -1], [1, -1]].map(([x, y]) => [x * radius, (y * width) / 2]);
  return ["push under", "push"].flatMap((kind) => [
    width
      ? element("path", { d: `M${placed(blade, [x0, y0, heading]).join("L")}Z`, class: kind })
      : element("circle", { cx: x0, cy: y0, r: radius, class: kind }),
    element("path", { d: `M${x0} ${y0}L${x1} ${y1}M${left}L${x1} ${y1}L${right}`, class: kind }),
  ]);
}

function moves({ at, predicted }) {
  return predicted && (Math.hypot(predicted[0] - at[0], predicted[1] - at[1]) > 0.001 || Math.abs(predicted[2]) > 0.03);
}

export function scene(state, chosen, pixel) {
  const { objects, obstacles, blamed, regions, push } = state.shapes;
  return [
    // A finger is blunt, and an object may be thin or hollow, so all of its bounding circle can be grabbed.
    ...objects.map(({ at: [cx, cy], radius: r }, row) => element("circle", { cx, cy, r, class: "grip", "data-row": row })),
    ...[...state.keep_out, ...obstacles].map((ring) => polygon(ring, "barred")),
    ...regions.map((ring) => polygon(ring, "region")),
    ...objects.flatMap((object, row) => (object.goal ? target(object, row, object.goal) : [])),
    ...objects.flatMap((object, row) => {
      const [ring, kind] = [placed(object.outline, object.at), chosen.includes(row) ? "footprint chosen" : "footprint"];
      return [polygon(ring, "casing"), polygon(ring, kind, { color: object.color, "data-row": row })];
    }),
    ...objects.filter(moves).map((object) => polygon(placed(object.outline, object.predicted), "predicted")),
    ...blamed.map((ring) => polygon(ring, "blamed")),
    ...(push ? arrow(push, state.pusher, pixel) : []),
  ];
}
