// Draws events. A new kind of event is a new entry in `views`.
import * as cards from "./cards.js";
import { byId, element, text } from "./dom.js";

const PATIENCE = 45000;
const HOLDERS = { waiting: "Waiting for a person", escalated: "Open as a ticket", claimed: "You are talking to a person" };
const log = byId("log");
const waits = new Map();
let holder, draft, timer;

export function clear() {
  log.replaceChildren(log.firstElementChild);
  waits.clear();
  hold();
  expect(0);
}

function hold(status) {
  holder = HOLDERS[status];
  byId("holder").textContent = holder ?? "Automated assistant";
}

// Shows the draft, or else the typing dots, for at most this long.
function expect(milliseconds, streaming) {
  const waiting = milliseconds > 0 && !holder;
  draft = waiting ? streaming : null;
  byId("draft").hidden = !draft;
  byId("draft").firstChild.textContent = draft?.text.replace(/ ?\[\d*(\]|$)/g, "") ?? "";
  byId("typing").hidden = !waiting || !!draft;
  clearTimeout(timer);
  if (waiting) timer = setTimeout(expect, milliseconds, 0);
}

function source({ number, title, url }) {
  const link = /^https?:\/\//i.test(url) && { href: url, target: "_blank", rel: "noopener noreferrer" };
  return element("li", {}, text("sup", `${number}`), element(link ? "a" : "span", { dir: "auto", ...link }, title));
}

export function message({ role, name, text: words, citations }) {
  const parts = words.split(/( ?\[\d+\])/).map((part) => {
    const cited = citations?.find(({ number }) => part.trim() === `[${number}]`);
    return cited ? element("sup", { title: cited.title }, `${cited.number}`) : part;
  });
  return element("div", { className: `message ${role}` },
    role === "staff" && text("small", name || "Support team"),
    element("p", { dir: "auto" }, ...parts),
    citations?.length && element("ul", { ariaLabel: "Sources" }, ...citations.map(source)));
}

const notice = (event) => event.text && text("p", event.text, "notice");

const withdrawals = new Map();

const ask = (draw) => (event, answer) => waits.set(event.wait, draw(event, answer)).get(event.wait);

const views = {
  message,
  notice(event, answer) {
    const node = notice(event);
    if (!event.withdraw) return node;
    const button = cards.withdrawal((method) => answer(method, undefined, event.withdraw));
    withdrawals.set(event.withdraw, button);
    node.append(" ", button);
    return node;
  },
  approval_closed: (event) => withdrawals.get(event.wait)?.remove(),
  receipt: cards.receipt,
  form: ask(cards.form),
  confirmation: ask(cards.confirmation),
  handoff(event) {
    hold(event.status);
    return notice(event);
  },
  wait_closed(event) {
    if (waits.has(event.wait)) cards.close(waits.get(event.wait), event);
  },
};

function stream({ id, offset, text: piece }) {
  const before = offset === 0 ? { next: 0, text: "" } : draft?.id === id && draft;
  expect(PATIENCE, before?.next === offset ? { id, next: offset + 1, text: before.text + piece } : null);
}

export function show(event, live, answer) {
  if (event.type === "draft") return stream(event);
  if (event.type === "draft_withdrawn") return draft && expect(PATIENCE);
  if (!Object.hasOwn(views, event.type)) return;
  const node = views[event.type](event, answer);
  if (node) log.append(node);
  if (event.role === "customer" || event.status === "answered") {
    const age = live ? 0 : Math.max(0, Date.now() - Date.parse(event.at));
    expect(PATIENCE - age, draft);
  } else if (event.type !== "wait_closed") expect(0);
}
