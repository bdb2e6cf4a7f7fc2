"use strict";
// The key is in the address's fragment, which no other site is sent. A row's text only ever goes into text nodes.
const [title, progress, question, fault, card, choices] =
  ["title", "progress", "question", "fault", "card", "choices"].map((id) => document.getElementById(id));
let shown, actions = {}, isBusy = false;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Keys are ignored until the next row is on the screen, so none can land on a row that nobody has seen.
async function ask(path, body) {
  if (isBusy) return;
  isBusy = true;
  try {
    const headers = { Authorization: `Bearer ${location.hash.slice(1)}`, "Content-Type": "application/json" };
    const reply = await fetch(path, { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body) });
    const found = await reply.json();
    if (!reply.ok) throw new Error(found.error);
    fault.textContent = "";
    render(found);
  } catch (error) {
    fault.textContent = `${body ? "Not saved" : "Not loaded"}: ${error.message}`;
  } finally {
    isBusy = false;
  }
}

function answer(key) {
  const edits = Object.fromEntries([...card.querySelectorAll("textarea")].map((field) => [field.name, field.value]));
  ask(`/cards/${shown.place}`, { key, edits });
}

function field([name, text]) {
  const body = shown.editable.includes(name) ? make("textarea", { name, value: text, dir: "auto", ariaLabel: name })
    : make("div", { className: "text", dir: "auto" }, text);
  return make("div", { className: /^answer [AB]$/.test(name) ? "" : "wide" }, make("h4", {}, name), body);
}

function render(found) {
  shown = found;
  [title.textContent, progress.textContent, question.textContent] = [found.title, found.progress, found.question];
  card.dataset.place = found.place;
  card.replaceChildren(...(found.texts.length ? found.texts.map(field) : ["That is all. Everything is saved."]));
  const offered = found.texts.length ? found.choices.map(([key, name]) => [key, name, () => answer(key)]) : [];
  if (found.editable.length) offered.push(["e", "Edit (Esc leaves)", () => card.querySelector("textarea").focus()]);
  if (found.place) offered.push(["←", "Back", () => ask(`/cards/${found.place - 1}`)]);
  if (found.texts.length) offered.push(["→", "Skip", () => ask(`/cards/${found.place + 1}`)]);
  actions = Object.fromEntries(offered.map(([key, , act]) => [key, act]));
  choices.replaceChildren(...offered.map(([key, name, onclick]) =>
    make("button", { onclick, ariaPressed: String(key === found.chosen) }, make("kbd", {}, key), name)));
  scrollTo(0, 0);
}

addEventListener("keydown", (event) => {
  if (event.target.matches("textarea")) return event.key === "Escape" && event.target.blur();
  const act = actions[{ ArrowLeft: "←", ArrowRight: "→" }[event.key] ?? event.key.toLowerCase()];
  if (act && !(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) {
    event.preventDefault();
    act();
  }
});
ask("/cards");
