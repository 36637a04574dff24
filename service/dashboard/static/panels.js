// The key figures, the recent decisions and the model versions.
import { NOTHING, REWARD, byId, clock, count, element, moment, percent, quantity, table, tag } from "./dom.js";

const sum = (values) => values.reduce((total, value) => total + value, 0);
const figure = (name, value, note) => element("div", "figure", element("small", "", name), element("b", "", value), element("small", "", note));

export function showFigures({ latest, totals, recent }, task) {
  const { name, unit } = REWARD[task], known = (values) => values.filter((value) => value != null);
  const rewards = known(latest.reward);
  const paired = (series, other) => sum(known(series.filter((_, i) => other[i] != null)));
  const baseline = paired(latest.baseline_reward, latest.reward), gain = paired(latest.reward, latest.baseline_reward) / baseline - 1;
  const latencies = known(latest.latency_ms).sort((a, b) => a - b);
  const latency = (share) => (latencies.length ? quantity(latencies[Math.floor(share * latencies.length)] / 1000, "s") : NOTHING);
  byId("figures").replaceChildren(
    figure(name, rewards.length ? quantity(sum(rewards) / rewards.length, unit) : NOTHING, `mean of the latest ${rewards.length} rewards`),
    baseline ? figure("Against the baseline", element("span", gain < 0 ? "bad" : "good", percent(gain)), "on the same steps")
      : figure("Against the baseline", NOTHING, "the RAN reports none"),
    figure("Decisions", count(totals.decisions), `${count(totals.feedbacks)} with feedback, ${count(totals.fallbacks)} fallbacks`),
    figure("Median latency", latency(0.5), `99th percentile ${latency(0.99)}`),
    figure("Model", recent[0]?.model_name ?? NOTHING, recent[0]?.model_version ?? `${count(totals.sweeps)} swept drops`),
  );
}

export function showRecent(recent, task, open) {
  const { unit } = REWARD[task];
  const rows = recent.map((row) => [
    element("button", "", clock(row.created_at_s)), tag(row.source), count(row.ues), `${row.muted_cells} of ${row.cells}`,
    count(row.unmet_ues), quantity(row.predicted_reward, unit), quantity(row.reward, unit), quantity(row.latency_ms / 1000, "s"),
  ]);
  const made = table(["Time", "Source", "UEs", "Muted", "Unmet", "Predicted", "Observed", "Latency"], rows);
  [...made.tBodies[0].rows].forEach((row, i) => row.addEventListener("click", () => open(recent[i].id)));
  byId("recent").replaceChildren(made);
}

function gateLines({ scores }) {
  const range = (name, { mean, low, high }) => `${name} ${percent(mean)} (${percent(low)} to ${percent(high)})`;
  const removed = [["the active model", scores.against_active], ["a blind predictor", scores.against_blind]]
    .filter(([, interval]) => interval).map(([name, interval]) => range(`against ${name}`, interval));
  return [scores.reason, removed.length && `Prediction error removed: ${removed.join("; ")}.`, scores.advice].filter(Boolean);
}

export function showModels({ models, active }) {
  const article = (name, tags, lines) =>
    element("article", "", element("b", "", name), ...tags.filter(Boolean).map(tag), ...lines.map((line) => element("p", "", line)));
  const trained = models.map((model) => article(`${model.name} ${model.version}`, [model.verdict, model.version === active && "active"], [
    `${moment(model.created_at_s)}, on ${count(model.rows_used)} rows, from ${model.parent ?? "nothing"}`, ...gateLines(model),
  ]));
  const other = active && !models.some(({ version }) => version === active) ? [article(active, ["active"], [])] : [];
  const hint = models.length ? [] : ["Candidates that are retrained from this log appear here, each with the gate's verdict."];
  byId("models").replaceChildren(...other, ...trained, article("The shipped model", [!active && "active"], hint));
}
