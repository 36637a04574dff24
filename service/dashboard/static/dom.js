// Elements and numbers. Everything goes into the page as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export const tag = (word) => element("span", `tag ${word.split(" ")[0]}`, word);

export function table(headings, rows) {
  const row = (cell) => (entries) => element("tr", "", ...entries.map((entry) => element(cell, "", entry)));
  return element("table", "", element("thead", "", row("th")(headings)), element("tbody", "", ...rows.map(row("td"))));
}

export const NOTHING = "–";
export const REWARD = {
  muting: { name: "Edge throughput", unit: "bit/s" },
  association: { name: "Energy efficiency", unit: "bit/J" },
};
const PREFIXES = ["n", "µ", "m", "", "k", "M", "G", "T"];

export function quantity(value, unit = "") {
  if (value == null) return NOTHING;
  const rounded = Number(value.toPrecision(3));
  const power = rounded ? Math.min(4, Math.max(-3, Math.floor(Math.log10(Math.abs(rounded)) / 3))) : 0;
  return `${Number((rounded / 1000 ** power).toPrecision(3))} ${PREFIXES[power + 3]}${unit}`.trim();
}

export const percent = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}%`;
export const count = (number) => number.toLocaleString("en");
export const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString("en-GB");
export const moment = (seconds) =>
  new Date(1000 * seconds).toLocaleString("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
