// Reward, throughput, energy and latency, drawn by Chart.js.
import { REWARD, byId, clock, colour, element, moment, quantity } from "./dom.js";

const SMOOTHING = 15; // Decisions in the running mean.
const DAY_S = 86400;
Object.assign(Chart.defaults, { color: colour("dim"), borderColor: colour("line"), animation: false, maintainAspectRatio: false });
Chart.defaults.font.family = "system-ui, sans-serif";

function chart(id) {
  const about = { x: String, y: String };
  const axis = (name, most) => ({ type: "linear", ticks: { maxTicksLimit: most, maxRotation: 0, callback: (value) => about[name](value) } });
  const options = {
    parsing: false,
    interaction: { mode: "nearest", axis: "x", intersect: false },
    elements: { point: { radius: 0 }, line: { borderWidth: 2 } },
    scales: {
      x: { ...axis("x", { reward: 7, throughput: 4 }[id] ?? 2), bounds: id === "throughput" ? "ticks" : "data", grid: { display: false } },
      y: { ...axis("y", 6), beginAtZero: id !== "reward", max: id === "throughput" ? 100 : undefined },
    },
    plugins: {
      legend: { display: id === "reward", align: "end", labels: { boxWidth: 14, boxHeight: 2, filter: ({ text }) => text } },
      tooltip: {
        filter: ({ dataset }) => dataset.label,
        callbacks: { title: ([item]) => item && about.x(item.raw.x), label: ({ dataset, raw }) => raw.note ?? `${dataset.label}: ${about.y(raw.y)}` },
      },
    },
  };
  const drawn = new Chart(byId(id), { type: "line", data: { datasets: [] }, options });
  return (datasets, x, y) => {
    Object.assign(about, { x, y });
    drawn.data.datasets = datasets;
    drawn.update();
  };
}

const draw = Object.fromEntries(["reward", "throughput", "energy", "latency"].map((id) => [id, chart(id)]));

function line(label, data, name, more = {}) {
  const pointRadius = data.length === 1 ? 3 : 0;
  return { label, data, borderColor: colour(name), backgroundColor: `${colour(name)}22`, pointRadius, ...more };
}

function smoothed(points) {
  return points.map(({ x }, i) => {
    const run = points.slice(Math.max(0, i + 1 - SMOOTHING), i + 1);
    return { x, y: run.reduce((sum, { y }) => sum + y, 0) / run.length };
  });
}

function promotionMarks(promotions, points) {
  const heights = points.map(({ y }) => y), ends = [Math.min(...heights), Math.max(...heights)];
  const data = promotions.filter(({ at_s }) => at_s >= points[0]?.x).flatMap(({ at_s, kind, model }) => {
    const note = `${kind === "promote" ? "Promoted" : "Rolled back to"} ${model ?? "the shipped model"}`;
    return [...ends, NaN].map((y) => ({ x: at_s, y, note }));
  });
  const style = { borderDash: [4, 4], borderWidth: 1.5, pointRadius: 3, pointBackgroundColor: colour("mark") };
  return data.length ? [line("Model change", data, "mark", style)] : [];
}

function title(id, text, aside) {
  byId(id).replaceChildren(text, element("small", "", aside));
}

export function showCharts(overview, task) {
  const series = overview.all ?? overview.latest, times = series.created_at_s;
  const over = (values) => times.map((x, i) => ({ x, y: values[i] })).filter(({ y }) => y != null);
  const time = times.at(-1) - times[0] > DAY_S ? moment : clock;
  const { name, unit } = REWARD[task];

  const observed = over(series.reward), baseline = over(series.baseline_reward);
  const trend = overview.all ? (points) => points : smoothed;
  title("reward-title", `Observed reward: ${name.toLowerCase()}`, overview.all ? "means of sampled runs" : `running mean of ${SMOOTHING}`);
  const lines = [line("Remora", trend(observed), "accent")];
  if (baseline.length) lines.push(line("The RAN's baseline", trend(baseline), "second", { borderDash: [5, 4] }));
  const marks = promotionMarks(overview.promotions, lines.flatMap(({ data }) => data));
  draw.reward([...lines, ...marks], time, (value) => quantity(value, unit));

  const shares = (overview.throughput_bps ?? []).map((x, y) => ({ x, y }));
  draw.throughput([line("UEs below", shares, "cool", { fill: true })], quantity, (share) => `${share}%`);

  const watts = over(series.power_w), on = over(series.cells.map((cells, i) => cells - series.muted_cells[i]));
  title("energy-title", "Energy", watts.length ? "power drawn" : "cells on");
  const energy = watts.length ? line("Power", trend(watts), "mark", { fill: true }) : line("Cells on", trend(on), "mark", { fill: true });
  draw.energy([energy], time, (value) => quantity(value, watts.length ? "W" : ""));

  draw.latency([line("Latency", over(series.latency_ms), "accent", { borderWidth: 1, fill: true })], time, (ms) => quantity(ms / 1000, "s"));
}
