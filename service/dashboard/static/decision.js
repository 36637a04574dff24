// One decision, opened: its candidates, what the guard changed, and its report.
import { NOTHING, REWARD, byId, element, quantity, table, tag } from "./dom.js";

const paragraph = (...children) => element("p", "", ...children);
const section = (name, ...children) => [element("h3", "", name), ...children];
const muted = ({ muted_cells }) => muted_cells.join(", ") || "none";
const difference = (action) => `muted ${muted(action)}, with ${action.ues_elsewhere} UEs on another cell than in the answer`;

function guard({ guard_notes, proposed }) {
  if (!guard_notes.length) return [paragraph("The guard changed nothing.")];
  return [...guard_notes, ...(proposed.is_answer ? [] : [`The model's first choice: ${difference(proposed)}.`])].map((note) => paragraph(note));
}

function report({ ues, cells, answer }) {
  const reasons = new Map(answer.unmet.map(({ ue, reason }) => [ue, reason]));
  const rows = ues.id.map((id, ue) => [
    id,
    ues.position_m[ue][0] == null ? NOTHING : ues.position_m[ue].map((metres) => metres.toFixed(0)).join(", "),
    cells.id[ues.serving[ue]] ?? element("span", "bad", reasons.get(id)),
    ues.path_loss_db[ue] == null ? NOTHING : `${ues.path_loss_db[ue].toFixed(1)} dB${ues.inferred[ue] ? " (inferred)" : ""}`,
    ...(ues.power_w ? [quantity(ues.power_w[ue], "W")] : []),
    quantity(ues.throughput_bps?.[ue], "bit/s"),
  ]);
  const headings = ["UE", "Position (m)", "Cell", "Path loss", ...(ues.power_w ? ["Power"] : []), "Measured"];
  return element("div", "scroll", table(headings, rows));
}

// A request can be megabytes, so it is laid out only when it is asked for.
function folded(name, content) {
  const made = element("details", "", element("summary", "", name));
  made.addEventListener("toggle", () => made.append(element("pre", "", JSON.stringify(content, null, 2))), { once: true });
  return made;
}

export function showDecision(details) {
  const { answer, applied } = details, { unit } = REWARD[answer.task];
  const candidates = details.candidates.map((each) => [muted(each), each.ues_elsewhere, quantity(each.value, unit), each.is_answer ? tag("answer") : ""]);
  byId("decision-title").textContent = `Decision ${details.id}`;
  byId("decision-body").replaceChildren(
    ...section("Answer",
      paragraph(tag(answer.source), ` ${answer.model.name} ${answer.model.version}, with propensity ${Number(details.propensity.toPrecision(3))}`),
      paragraph(`Muted: ${muted(answer)}. Observed reward: ${details.reward == null ? "none" : quantity(details.reward, unit)}.`),
      ...(applied && !applied.is_answer ? [paragraph(`The RAN applied another action: ${difference(applied)}.`)] : []),
      ...answer.warnings.map((warning) => element("p", "bad", warning))),
    ...section("Best candidates", candidates.length ? table(["Muted", "UEs on another cell", "Predicted", ""], candidates) : paragraph("None were ranked.")),
    ...section("Guard", ...guard(details)),
    ...section("Report", report(details), folded("The request as sent", details.request), folded("The answer as sent", answer)),
  );
  byId("decision").showModal();
}

byId("close").addEventListener("click", () => byId("decision").close());
