// Polls the controller and hands each part of the page its data. The address keeps the chosen network.
import { showCharts } from "./charts.js";
import { showDecision } from "./decision.js";
import { byId } from "./dom.js";
import { showCoverage, showScene } from "./map.js";
import { showFigures, showModels, showRecent } from "./panels.js";

const POLL_MS = 1000;
const COVERAGE_MS = 8000;
const chosen = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const keyOf = ({ network, task }) => new URLSearchParams({ network, task }).toString();
let paused = false, timer, turn = 0, mapped = {};

async function get(route, query = {}) {
  const response = await fetch(`dashboard/${route}?${new URLSearchParams(query)}`);
  if (response.status === 401) throw new Error("Signed out: open the dashboard's link again");
  if (response.status === 503) throw new Error("The database is not available");
  if (!response.ok) throw new Error(`The controller answered ${response.status}`);
  return response.json();
}

function status(text, className) {
  Object.assign(byId("status"), { textContent: text, className });
}

const complain = (error) => status(error instanceof TypeError ? "The controller is not answering" : error.message, "down");
const open = (id) => get("decision", { id }).then(showDecision, complain);

function showNetworks(networks, current) {
  const names = new Map([current, ...networks].map((each) => [keyOf(each), `${each.network} · ${each.task}`]));
  const sorted = [...names].sort(([, a], [, b]) => a.localeCompare(b)), select = byId("network");
  if (sorted.map(([key]) => key).join() !== [...select.options].map(({ value }) => value).join()) {
    select.replaceChildren(...sorted.map(([key, name]) => new Option(name, key)));
  }
  select.value = keyOf(current);
}

async function refresh(stale) {
  const networks = await get("networks");
  if (!chosen().network && networks.length) history.replaceState(null, "", `#${keyOf(networks[0])}`);
  const current = chosen();
  const overview = current.network && (await get("overview", { ...current, span: byId("span").value }));
  if (stale()) return;
  if (current.network) showNetworks(networks, current);
  byId("network").hidden = byId("span").hidden = !current.network;
  byId("empty").hidden = Boolean(overview?.totals);
  document.querySelector("main").hidden = !overview?.totals;
  if (!overview?.totals) return;

  const { scene } = overview, layout = JSON.stringify([current, scene?.cells.id, scene?.cells.position_m]);
  if (layout !== mapped.layout || Date.now() - mapped.at > COVERAGE_MS) {
    const grid = scene && (await get("coverage", { id: scene.id }));
    if (stale()) return;
    // A young map fills quickly, so it is fetched again at once.
    mapped = { layout, at: overview.totals.decisions < 100 && scene?.id !== mapped.id ? 0 : Date.now(), id: scene?.id };
    showCoverage(grid);
  }
  showScene(scene);
  showFigures(overview, current.task);
  showCharts(overview, current.task);
  showModels(overview);
  // Rows must not move from under the pointer or the keyboard's focus.
  const held = byId("recent").matches(":hover, :has(:focus-visible)") && byId("recent").dataset.key === keyOf(current);
  if (!held) showRecent(overview.recent, current.task, open);
  byId("recent").dataset.key = keyOf(current);
}

async function poll() {
  clearTimeout(timer);
  const mine = ++turn, stale = () => mine !== turn;
  try {
    if (!document.hidden) await refresh(stale);
    status(paused ? "Paused" : "Live", paused ? "" : "live");
  } catch (error) {
    complain(error);
  }
  if (!paused && !stale()) timer = setTimeout(poll, POLL_MS);
}

byId("start-command").textContent = `remora simulate madrid --url ${location.origin}`;
byId("network").addEventListener("change", ({ target }) => (location.hash = target.value));
byId("span").addEventListener("change", poll);
addEventListener("hashchange", poll);
byId("pause").addEventListener("click", ({ target }) => {
  paused = !paused;
  target.textContent = paused ? "Resume" : "Pause";
  poll();
});
poll();
