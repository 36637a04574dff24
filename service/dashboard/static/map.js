// The live map: cells, UEs, serving links and K-means centres over the coverage heat map.
import { byId, colour } from "./dom.js";

const canvas = byId("map");
const context = canvas.getContext("2d");
const HEAT = [[22, 24, 66], [52, 56, 130], [38, 104, 150], [36, 152, 150], [150, 205, 120]];
const PICK_PX = 14;
let scene = null, heat = null, marks = [];

function heatColour(share) {
  const at = Math.min(0.999, Math.max(0, share)) * (HEAT.length - 1), low = Math.floor(at);
  return HEAT[low].map((channel, i) => channel + (HEAT[low + 1][i] - channel) * (at - low));
}

function paint(target, pixel) {
  const image = new ImageData(target.width, target.height);
  for (let i = 0; i < target.width * target.height; i++) image.data.set(pixel(i), 4 * i);
  target.getContext("2d").putImageData(image, 0, 0);
  return target;
}

export function showCoverage(grid) {
  const known = (grid?.rx_dbm ?? []).filter((dbm) => dbm != null).sort((a, b) => a - b);
  byId("heat-key").hidden = !known.length;
  heat = null;
  if (known.length) {
    const [low, high] = [0.03, 0.99].map((share) => known[Math.floor(share * known.length)]);
    // The less sure the map is of a square, the fainter it is drawn.
    const pixel = (i) => grid.rx_dbm[i] == null ? [0, 0, 0, 0]
      : [...heatColour((grid.rx_dbm[i] - low) / (high - low || 1)), Math.max(45, 290 - 15 * grid.doubt_db[i])];
    heat = { ...grid, image: paint(new OffscreenCanvas(grid.columns, grid.rows), pixel) };
    byId("heat-low").textContent = low.toFixed(0);
    byId("heat-high").textContent = `${high.toFixed(0)} dBm`;
  }
  draw();
}

export function showScene(next) {
  scene = next;
  draw();
}

const placed = (position) => position?.[0] != null;

// The heat map's extent keeps the view still while UEs move.
function view(points, width, height) {
  const corners = heat ? [heat.low_m, [heat.columns, heat.rows].map((n, axis) => heat.low_m[axis] + n * heat.step_m)] : [];
  const [x, y] = [0, 1].map((axis) => {
    const values = [...points, ...corners].map((point) => point[axis]);
    const low = Math.min(...values), high = Math.max(...values);
    return { middle: (low + high) / 2, span: Math.max(high - low, 50) * (heat ? 1 : 1.15) };
  });
  const scale = Math.min(width / x.span, height / y.span);
  return { scale, at: ([east, north]) => [width / 2 + (east - x.middle) * scale, height / 2 - (north - y.middle) * scale] };
}

function stroke(points, style, width, fill) {
  context.beginPath();
  points.forEach((point) => context.lineTo(...point));
  if (fill) {
    context.closePath();
    context.fillStyle = fill;
    context.fill();
  }
  Object.assign(context, { strokeStyle: style, lineWidth: width });
  context.stroke();
}

function label(text, x, y) {
  Object.assign(context, { font: "12px system-ui", lineWidth: 3, strokeStyle: "#0b1118cc", fillStyle: colour("text") });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

function draw() {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  context.scale(devicePixelRatio, devicePixelRatio);
  marks = [];
  const points = scene ? [...scene.cells.position_m, ...scene.ues.position_m].filter(placed) : [];
  byId("map-note").hidden = points.length > 0 || !scene;
  if (!points.length) return;
  const { at, scale } = view(points, width, height);
  if (heat) {
    context.save();
    context.translate(...at(heat.low_m));
    context.scale(scale * heat.step_m, -scale * heat.step_m);
    context.drawImage(heat.image, 0, 0);
    context.restore();
  }
  drawUes(at);
  drawCentres(at);
  drawCells(at);
  const metres = 10 ** Math.floor(Math.log10(width / 3 / scale));
  stroke([[12, height - 12], [12 + metres * scale, height - 12]], colour("text"), 2);
  label(`${metres} m`, 12, height - 19);
}

function drawUes(at) {
  const { cells, ues } = scene, [plain, bad] = ["text", "bad"].map(colour);
  ues.position_m.forEach((position, ue) => {
    if (!placed(position)) return;
    const cell = ues.serving[ue], here = at(position);
    if (placed(cells.position_m[cell])) stroke([here, at(cells.position_m[cell])], "#ffffff45", 1);
    context.beginPath();
    context.arc(...here, ues.id.length > 200 ? 2 : 3, 0, 2 * Math.PI);
    context.fillStyle = cell < 0 ? bad : plain;
    context.fill();
    marks.push([here, `${ues.id[ue]}: ${cell < 0 ? "unmet" : `served by ${cells.id[cell]}`}`]);
  });
}

function drawCentres(at) {
  scene.kmeans_state?.centres_m.forEach((centre, cell) => {
    const [x, y] = at(centre), members = scene.kmeans_state.counts[cell];
    if (!members) return;
    for (const slant of [5, -5]) stroke([[x - 5, y - slant], [x + 5, y + slant]], colour("mark"), 2.2);
    marks.push([[x, y], `Cluster of ${scene.cells.id[cell]}: ${members} UEs`]);
  });
}

function drawCells(at) {
  const { cells } = scene;
  cells.position_m.forEach((position, cell) => {
    if (!placed(position)) return;
    const [x, y] = at(position), size = cells.macro[cell] ? 12 : 8, muted = cells.muted[cell];
    const corners = [[x, y - size], [x + size, y + 0.8 * size], [x - size, y + 0.8 * size]];
    stroke(corners, colour(muted ? "bad" : "page"), 2, colour(muted ? "page" : "accent"));
    if (cells.id.length <= 24) label(cells.id[cell].slice(0, 20), x + size + 3, y + 4);
    marks.push([[x, y], `${cells.id[cell]}: ${muted ? "muted" : "on"}`]);
  });
}

canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
  const away = ([[x, y]]) => Math.hypot(x - offsetX, y - offsetY);
  const near = marks.filter((mark) => away(mark) < PICK_PX).sort((a, b) => away(a) - away(b));
  Object.assign(byId("map-tip"), { hidden: !near.length, textContent: near.slice(0, 3).map(([, text]) => text).join(" · ") });
});
canvas.addEventListener("pointerleave", () => (byId("map-tip").hidden = true));
new ResizeObserver(draw).observe(canvas);
paint(byId("heat-bar"), (i) => [...heatColour(i / 63), 255]);
