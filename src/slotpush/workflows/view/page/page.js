// Shows the session's state, and turns gestures and buttons into the orders of orders.py.

import { handle, polygon, scene, target } from "./drawing.js";

const BORDER = 0.03; // of the workspace's longer side
const TAP_PIXELS = 5; // a pointer that travels less has tapped
const RETRY_MS = 1000;
const SILENCE_MS = 10000;

const byId = (id) => document.getElementById(id);
const [table, tools] = [byId("table"), byId("tools").elements];
let socket, silence, state, gesture, drawn, listed;
let chosen = []; // the places of the objects that were tapped

function connect() {
  const scheme = location.protocol.replace("http", "ws");
  socket = new WebSocket(`${scheme}//${location.host}/socket?key=${location.hash.slice(1)}`);
  socket.onclose = lose;
  socket.onmessage = ({ data }) => {
    send({ kind: "alive" }); // the arm stops when these end
    clearTimeout(silence);
    silence = setTimeout(lose, SILENCE_MS);
    const next = JSON.parse(data);
    if (next.shapes) {
      state = next;
      render();
    }
  };
}

function lose() {
  clearTimeout(silence);
  socket.onclose = socket.onmessage = null;
  socket.close();
  document.body.classList.add("lost");
  showStatus("lost", "disconnected");
  byId("reason").textContent =
    "There is no connection. Any run that this page began has been stopped. If the command was restarted, open the address that it printed.";
  for (const button of document.querySelectorAll("button:not(#stop)")) button.disabled = true;
  setTimeout(connect, RETRY_MS);
}

function send(order) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(order));
}

function showStatus(status, words) {
  byId("status").dataset.status = status;
  setText("status", words);
}

// Text that is written again cannot be selected, and a screen reader repeats it.
function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function render() {
  document.body.classList.remove("lost");
  const words = state.status === "push" ? "ready" : (state.code || state.status).replaceAll("_", " ");
  showStatus(state.moving ? "moving" : state.status, state.moving ? "moving" : words);
  setText("reason", state.reason);
  setText("notice", state.notice);
  const ready = state.may_move && state.has_goal && !state.moving;
  const enabled = {
    step: ready && state.hover === "done",
    run: ready && state.hover === "done",
    hover: ready,
    confirm: !state.moving,
    reject: !state.moving,
    undo: state.can_undo && !state.moving,
    clear: (state.has_goal || state.keep_out.length > 0) && !state.moving,
    save: state.can_save && !state.moving,
  };
  for (const [id, on] of Object.entries(enabled)) byId(id).disabled = !on;
  byId("dry").hidden = state.may_move;
  for (const id of ["needed", "asking"]) byId(id).hidden = !state.may_move || state.hover !== id;
  renderTable();
  renderErrors();
}

function renderTable() {
  const [width, height] = state.workspace.map((side) => side + 2 * BORDER * Math.max(...state.workspace));
  table.setAttribute("viewBox", [-width / 2, -height / 2, width, height].join(" "));
  const [across, down] = state.workspace;
  const image = { href: state.backdrop, x: -across / 2, y: -down / 2, width: across, height: down };
  for (const [name, value] of Object.entries(image)) byId("backdrop").setAttribute(name, value);
  const [rows, tool] = [chosenRows(), tools.tool.value];
  const wanted = JSON.stringify([state.shapes, state.keep_out, state.moving, rows, tool, pixel()]);
  if (wanted === drawn) return;
  drawn = wanted;
  const handles = (tool === "place" && !state.moving ? rows : []).flatMap((row) => {
    const object = state.shapes.objects[row];
    return handle(object, row, object.goal ?? object.at, pixel());
  });
  byId("shapes").replaceChildren(...scene(state, tool === "gather" ? rows : [], pixel()), ...handles);
}

function renderErrors() {
  const rows = state.shapes.objects.map(({ name, color, goal, errors }, row) => {
    const [metres, radians] = errors ?? [0, 0];
    const distance = goal || metres ? `${(1000 * metres).toFixed(0)} mm` : "–";
    const angle = radians ? `${((180 * radians) / Math.PI).toFixed(0)}°` : "";
    return [color, name ?? `object ${row + 1}`, distance, angle];
  });
  if (JSON.stringify(rows) === listed) return;
  listed = JSON.stringify(rows);
  byId("errors").replaceChildren();
  for (const [color, ...texts] of rows) {
    const line = byId("errors").insertRow();
    line.style.setProperty("--swatch", color);
    for (const text of texts) line.insertCell().textContent = text;
  }
}

const pixel = () => 1 / table.getScreenCTM().a;
const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const metres = (name) => Number(tools[name].value) / 1000;

function chosenRows() {
  const near = (object) => chosen.some((place) => apart(place, object.at) < object.radius / 2);
  return state.shapes.objects.flatMap((object, row) => (near(object) ? [row] : []));
}

function pointOf(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(table.getScreenCTM().inverse());
  return [x, -y];
}

// Where the object of a gesture is wanted, with the pointer at `point`.
function poseAt(point) {
  const { object, part, start } = gesture;
  const [x, y] = part === "goal" || part === "handle" ? (object.goal ?? object.at) : object.at;
  if (part === "handle") return [x, y, Math.atan2(x - point[0], point[1] - y)];
  return [x + point[0] - start[0], y + point[1] - start[1], object.goal?.[2] ?? 0];
}

table.addEventListener("pointerdown", (event) => {
  if (!state || state.moving || gesture || event.button !== 0) return;
  const row = event.target.dataset.row;
  gesture = { start: pointOf(event), row, object: state.shapes.objects[row], part: event.target.classList[0] };
  table.setPointerCapture(event.pointerId);
});

table.addEventListener("pointermove", (event) => {
  if (!gesture || !event.isPrimary) return;
  const [[x0, y0], [x1, y1], tool] = [gesture.start, pointOf(event), tools.tool.value];
  if (tool === "place" && gesture.object) {
    byId("gesture").replaceChildren(...target(gesture.object, gesture.row, poseAt([x1, y1])));
  } else if (tool === "gather" || tool === "bar") {
    const corners = [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
    byId("gesture").replaceChildren(polygon(corners, tool === "bar" ? "barred" : "region"));
  }
});

table.addEventListener("pointerup", (event) => {
  if (!gesture || !event.isPrimary) return;
  const point = pointOf(event);
  if (apart(point, gesture.start) < TAP_PIXELS * pixel()) tap(gesture.object);
  else drop(point);
  endGesture();
});

table.addEventListener("pointercancel", endGesture);

function endGesture() {
  gesture = null;
  byId("gesture").replaceChildren();
  if (state) renderTable();
}

function tap(object) {
  const tool = tools.tool.value;
  if (!object) {
    chosen = [];
  } else if (tool === "free") {
    send({ kind: "free", at: object.at, opening: metres("opening"), finger: [metres("width"), metres("thickness")] });
  } else if (tool === "gather") {
    const others = chosen.filter((place) => apart(place, object.at) >= object.radius / 2);
    chosen = others.length < chosen.length ? others : [...chosen, object.at];
  } else {
    chosen = [object.at];
  }
}

function drop(point) {
  const [{ object, part, start }, tool] = [gesture, tools.tool.value];
  if (tool === "place" && object) {
    const [x, y, turn] = poseAt(point);
    send({ kind: "place", at: object.at, to: [x, y], turn: part === "handle" ? turn : null, tolerance: metres("tolerance") });
    chosen = [object.at];
  } else if (tool === "gather") {
    send({ kind: "gather", at: chosenRows().map((row) => state.shapes.objects[row].at), corners: [start, point] });
    chosen = [];
  } else if (tool === "bar") {
    send({ kind: "bar", corners: [start, point] });
  }
}

for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", () => send({ kind: button.id }));
}
byId("stop").addEventListener("pointerdown", () => send({ kind: "stop" })); // a click waits for the release
addEventListener("keydown", ({ key }) => key === "Escape" && send({ kind: "stop" }));
addEventListener("hashchange", () => location.reload());
byId("tools").addEventListener("submit", (event) => event.preventDefault());
byId("tools").addEventListener("change", ({ target: { name } }) => {
  if (name !== "tool") return;
  for (const help of document.querySelectorAll("[data-tool]")) help.hidden = help.dataset.tool !== tools.tool.value;
  chosen = [];
  endGesture();
});
connect();
