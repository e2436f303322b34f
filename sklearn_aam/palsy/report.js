// Prints one patient, and lets a clinician correct the points of a photograph.
"use strict";
const find = (selector, within = document) => within.querySelector(selector);
const findAll = (selector, within = document) => [...within.querySelectorAll(selector)];

for (const button of findAll(".print")) {
  button.onclick = () => {
    for (const own of findAll("article")) own.classList.toggle("skipped", !own.contains(button));
    print();
  };
}
onafterprint = () => findAll("article").forEach((own) => own.classList.remove("skipped"));

// Points are in the pixels of the original picture; each figure's <g> maps them to its photograph.
const OUTLINES = [[17, 22], [22, 27], [36, 42, true], [42, 48, true], [48, 60, true], [60, 68, true]];
const VIEWS = { face: [0, 68], eyes: [36, 48], mouth: [48, 68] }; // the points that each shows
const editor = find("dialog");
const photos = findAll("figure").map((figure) => ({
  figure,
  fit: JSON.parse(figure.dataset.fit),
  time: null, // of its last change on this page
}));
let current, dragged, firstCorner, isUnsaved = false;

function add(parent, name, attributes) {
  const element = document.createElementNS(parent.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return parent.appendChild(element);
}

const hasFace = ({ landmarks }) => landmarks[0][0] !== null;
const getSpan = ({ landmarks: points }) => Math.hypot(...[0, 1].map((i) => points[45][i] - points[36][i]));

// Each handle is a place, and what to do when it is moved to another.
function listHandles({ landmarks, irises }) {
  const handles = landmarks.map((point) => [point, (x, y) => Object.assign(point, [x, y])]);
  for (const iris of irises.filter(([x]) => x !== null)) {
    handles.push([iris, (x, y) => Object.assign(iris, [x, y])]);
    const resize = (x, y) => (iris[2] = Math.max(1, 2 * Math.hypot(x - iris[0], y - iris[1])));
    handles.push([[iris[0] + iris[2] / 2, iris[1]], resize]);
  }
  return handles;
}

function draw(group, fit, size) {
  group.replaceChildren();
  if (!hasFace(fit)) return;
  for (const [start, end, isClosed] of OUTLINES) {
    add(group, isClosed ? "polygon" : "polyline", { points: fit.landmarks.slice(start, end).join(" ") });
  }
  for (const [cx, cy, width] of fit.irises) {
    if (cx !== null) add(group, "circle", { cx, cy, r: width / 2, class: "iris" });
  }
  for (const [[cx, cy]] of listHandles(fit)) add(group, "circle", { cx, cy, r: size * getSpan(fit) });
}

function refresh() {
  const { figure, fit } = current;
  draw(find("g", figure), fit, 0.007);
  draw(find("g", editor), fit, 0.003);
  for (const box of findAll("[name=hidden]")) box.checked = fit.hidden.includes(box.value);
  find("#irises").checked = fit.irises.some(([x]) => x !== null);
  for (const tools of findAll(".tools")) tools.style.visibility = hasFace(fit) ? "" : "hidden";
  find("#advice").textContent = !hasFace(fit)
    ? `Click the outer corner of the patient's ${firstCorner ? "left eye, on your right" : "right eye, on your left"}.`
    : fit.isTypical
      ? "These points are a typical, even face. Drag the brows, lids, lips, nose and jaw to their places, or the report will call this face even."
      : "Drag a point to correct it. The numbers change when you save the corrections and make the report again.";
}

function change(isWithdrawn = false) {
  Object.assign(current, { time: new Date().toISOString(), isWithdrawn });
  find(".changed", current.figure).textContent = isWithdrawn ? "left uncorrected" : "changed";
  find("#status").textContent = "There are changes to save.";
  isUnsaved = true;
  refresh();
}

function look(view) {
  let box = find("svg", current.figure).getAttribute("viewBox");
  if (hasFace(current.fit)) {
    const { matrix } = find("g", current.figure).transform.baseVal[0];
    const points = current.fit.landmarks.slice(...VIEWS[view]).map(([x, y]) => new DOMPoint(x, y).matrixTransform(matrix));
    const margin = 0.17 * getSpan(current.fit) * Math.hypot(matrix.a, matrix.b);
    const [low, high] = [Math.min, Math.max].map((end) => ["x", "y"].map((axis) => end(...points.map((point) => point[axis]))));
    box = [...low.map((start) => start - margin), ...high.map((end, axis) => end - low[axis] + 2 * margin)].join(" ");
  }
  find("svg", editor).setAttribute("viewBox", box);
}

// Lays a typical face between the outer eye corners, of which `right` is on the picture's left.
function placeFace(right, left) {
  const face = JSON.parse(editor.dataset.face);
  const frame = ([x, y], [u, v]) => new DOMMatrix([u - x, v - y, y - v, u - x, x, y]);
  const matrix = frame(right, left).multiply(frame(face[36], face[45]).inverse());
  const landmarks = face.map((point) => new DOMPoint(...point).matrixTransform(matrix)).map(({ x, y }) => [x, y]);
  Object.assign(current.fit, { landmarks, hidden: [], isTypical: true });
}

function edit(photo) {
  [current, firstCorner] = [photo, null];
  find("h2", editor).textContent = photo.figure.dataset.title;
  find("image", editor).setAttribute("href", find("img", photo.figure).src);
  find("g", editor).setAttribute("transform", find("g", photo.figure).getAttribute("transform"));
  look("face");
  refresh();
  editor.showModal();
}

function locate({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(find("g", editor).getScreenCTM().inverse());
  return [x, y];
}

function save() {
  const entries = photos
    .filter(({ time, figure }) => time || "saved" in figure.dataset)
    .map(({ fit, time, isWithdrawn }) => ({ ...fit, time: time ?? "", ...((isWithdrawn || !hasFace(fit)) && { landmarks: null }) }));
  const { format } = editor.dataset, link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify({ [format]: entries })], { type: "application/json" }));
  link.download = `${format}-${new Date().toISOString().slice(0, 19).replaceAll(":", "")}.json`;
  link.click();
  find("#status").textContent = `Move ${link.download} to the folder of visits, or beside the sheet, and make the report again.`;
  isUnsaved = false;
}

for (const photo of photos) {
  draw(find("g", photo.figure), photo.fit, 0.007);
  find("button", photo.figure).onclick = () => edit(photo);
}
if (editor) {
  const canvas = find("svg", editor);
  canvas.onpointerdown = (event) => {
    const [x, y] = locate(event), away = ([point]) => Math.hypot(point[0] - x, point[1] - y);
    if (!hasFace(current.fit)) {
      if (!firstCorner || away([firstCorner]) < 5) {
        firstCorner = [x, y];
        return refresh();
      }
      const { a, b, c, d } = find("g", editor).getScreenCTM(), isMirrored = a * d < b * c;
      placeFace(...(isMirrored ? [[x, y], firstCorner] : [firstCorner, [x, y]]));
      firstCorner = null;
      change();
      return look("face");
    }
    // Where two points coincide, as on shut lids, a press below them takes the lower one.
    const handles = listHandles(current.fit), isBelow = (handle) => y > handle[0][1];
    const nearest = handles.reduce((a, b) => (away(b) < away(a) + (isBelow(b) ? 0.05 : -0.05) ? b : a));
    if (away(nearest) > 0.06 * getSpan(current.fit)) return;
    dragged = { move: nearest[1], dx: nearest[0][0] - x, dy: nearest[0][1] - y };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!dragged) return;
    const [x, y] = locate(event);
    dragged.move(x + dragged.dx, y + dragged.dy);
    change();
  };
  canvas.onpointerup = canvas.onpointercancel = () => (dragged = null);
  for (const button of findAll("[data-view]")) button.onclick = () => look(button.dataset.view);
  for (const box of findAll("[name=hidden]")) {
    box.onchange = () => {
      current.fit.hidden = findAll("[name=hidden]:checked").map(({ value }) => value);
      change();
    };
  }
  find("#irises").onchange = ({ target }) => {
    const { fit } = current, between = (a, b) => [0, 1].map((i) => (fit.landmarks[a][i] + fit.landmarks[b][i]) / 2);
    fit.irises = [37, 43].map((lid) => (target.checked ? [...between(lid, lid + 3), 0.13 * getSpan(fit)] : [null, null, null]));
    change();
  };
  find("#points").onchange = ({ target }) => canvas.classList.toggle("bare", !target.checked);
  find("#undo").onclick = () => {
    current.fit = JSON.parse(current.figure.dataset.fit);
    change(!("saved" in current.figure.dataset));
    look("face");
  };
  find("#accept").onclick = () => change();
  find("#anew").onclick = () => {
    Object.assign(current.fit, { landmarks: [[null, null]], irises: [0, 1].map(() => [null, null, null]) });
    change(true);
    look("face");
  };
  find("#withdraw").onclick = () => change(true);
  find("#close").onclick = () => editor.close();
  find("#save").onclick = save;
  onbeforeunload = (event) => (isUnsaved ? event.preventDefault() : undefined);
}
