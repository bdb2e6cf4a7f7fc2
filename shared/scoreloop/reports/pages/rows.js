"use strict";
// A row's text only ever goes into text nodes.
const { rows, directions } = JSON.parse(document.getElementById("data").textContent);
const [search, metric, order, show, count, list, more] =
  ["search", "metric", "order", "show", "count", "list", "more"].map((id) => document.getElementById(id));
const PAGE = 50, SIDE_BY_SIDE = ["response", "baseline", "predicted_trajectory", "reference_trajectory"];
let matching = [];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const figure = (score) => String(Number(score.toPrecision(3)));
const change = (one) => (one.score === null || one.was === null ? 0 : one.score - one.was);
const outcome = (one) => (one.score === null ? one.status : (change(one) ? `${figure(one.was)} → ` : "") + figure(one.score));

function marked(text, runs = [], tag) {
  let at = 0;
  const pieces = runs.map((length, place) => {
    const piece = text.slice(at, (at += length));
    return place % 2 ? make(tag, {}, piece) : piece;
  });
  return [...pieces, text.slice(at)];
}

function inFull(row) {
  const names = new Set(["prompt", ...SIDE_BY_SIDE, ...Object.keys(row.texts)].filter((name) => name in row.texts));
  const texts = [...names].map((name) => {
    const pieces = marked(row.texts[name], row.changes[name], SIDE_BY_SIDE.indexOf(name) % 2 ? "del" : "ins");
    return make("div", { className: name in row.changes || row.texts[name].length < 12 ? "" : "wide" },
      make("h4", {}, name.replaceAll("_", " ")), make("div", { className: "text", dir: "auto" }, ...pieces));
  });
  const outcomes = Object.entries(row.outcomes).filter(([, one]) => one.score !== null || one.why).flatMap(([key, one]) => [
    make("dt", {}, key),
    make("dd", {}, make("b", {}, outcome(one)), " ", make("bdi", {}, one.why ?? ""), ...(one.checks ?? []).map((check) =>
      make("p", { dir: "auto" }, `${check.passed ? "✓" : "✗"} ${check.check} `, make("span", { className: "quiet" }, check.explanation)))),
  ]);
  return make("div", {}, make("div", { className: "texts" }, ...texts), make("dl", {}, ...outcomes));
}

function inBrief(row) {
  const one = row.outcomes[metric.value], gain = change(one) * directions[metric.value];
  const tone = one.status === "failed" || gain < 0 ? "fail" : gain > 0 ? "pass" : "";
  const opening = row.texts.prompt ?? row.texts.response ?? `label ${row.texts.label}, ${row.texts.prediction ?? row.texts.score}`;
  const details = make("details", {}, make("summary", {}, make("b", {}, make("span", { className: `tag ${tone}` }, outcome(one))),
    make("bdi", { className: "quiet" }, row.id), make("bdi", {}, opening.slice(0, 200))));
  details.addEventListener("toggle", () => details.append(inFull(row)), { once: true });
  return details;
}

function rank(one) {
  const sign = Number(order.value) || directions[metric.value];
  if (one.score === null) return [one.status === "failed" && !order.value ? -1 : 1, 0, 0];
  return [0, order.value ? 0 : change(one) * sign, one.score * sign];
}

function isWanted(row) {
  const one = row.outcomes[metric.value], words = search.value.toLowerCase();
  const fits = { "": true, fell: change(one) < 0, rose: change(one) > 0 }[show.value] ?? one.status === show.value;
  const texts = [row.id, ...Object.values(row.texts), one.why ?? ""];
  return fits && (!words || texts.some((text) => text.toLowerCase().includes(words)));
}

function showMore() {
  list.append(...matching.slice(list.childElementCount, list.childElementCount + PAGE).map(inBrief));
  more.hidden = list.childElementCount >= matching.length;
}

function refresh() {
  matching = rows.filter(isWanted).map((row) => [rank(row.outcomes[metric.value]), row])
    .sort(([a], [b]) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2]).map(([, row]) => row);
  count.textContent = matching.length < rows.length ? `${matching.length} of ${rows.length} match` : "";
  list.replaceChildren();
  showMore();
}

for (const control of [search, metric, order, show]) control.addEventListener("input", refresh);
more.addEventListener("click", showMore);
refresh();
