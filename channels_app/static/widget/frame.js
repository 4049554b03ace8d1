// Joins the host page, the composer and the conversation.
import { Conversation } from "./conversation.js";
import { byId } from "./dom.js";
import { Feed } from "./feed.js";
import { Outbox } from "./outbox.js";
import * as thread from "./thread.js";

const { channel, origins } = document.body.dataset;
const allowed = [location.origin, ...origins.split(" ").filter(Boolean).map((url) => new URL(url).origin)];
const composer = byId("composer");
const input = composer.elements[0];
const scroller = document.querySelector("main");
let host, following = true;

const tell = (message) => host && parent.postMessage(message, host);
const report = (id, sentence = "") => (byId(id).textContent = sentence);

const conversation = new Conversation(channel, () => {
  const { id, token, identity } = conversation;
  // A signed-in customer's token is not stored, because their identity can get another.
  tell({ type: "remember", conversation: id && { id, token: identity ? undefined : token } });
  thread.clear();
  report("connection");
  feed.after = 0;
  feed.connect();
});

const feed = new Feed(conversation, {
  event(event) {
    const live = outbox.settle(event.event_id) || feed.live;
    thread.show(event, live, (method, body, wait = event.wait) => {
      following = true;
      return conversation.call(method, `waits/${wait}`, body).finally(() => feed.hurry());
    });
  },
  connected() {
    report("connection");
    outbox.retry();
  },
  failed: (error) => (error.status === 401 ? report("problem", error.message) : report("connection", "Reconnecting…")),
});

const outbox = new Outbox(
  (message) => conversation.send(message, () => feed.opening()).then(() => feed.hurry()),
  (error, text) => {
    report("problem", error.message);
    write([text, input.value].filter(Boolean).join("\n"));
  });

function adopt({ identity, conversation: remembered }) {
  if (identity !== conversation.identity) {
    conversation.identity = identity;
    report("problem");
    if (identity && conversation.id) {
      conversation.token = null;
      feed.connect();
    }
  }
  if (remembered && !conversation.id) conversation.become(remembered);
}

addEventListener("message", ({ source, origin, data }) => {
  if (source !== parent || !allowed.includes(origin)) return;
  if (data.type === "focus") input.focus();
  if (data.type !== "state") return;
  if (!host) parent.postMessage({ type: "ready" }, (host = origin));
  adopt(data);
});

function write(text) {
  input.value = text;
  fit();
}

function fit() {
  input.style.height = "auto";
  input.style.height = `${input.scrollHeight}px`;
}

composer.onsubmit = (event) => {
  event.preventDefault();
  const text = input.value.trim();
  // Until the host says who this is, a message would start an anonymous conversation.
  if (!text || (!host && parent !== window)) return;
  if ([...text].length > 4000) return report("problem", "A message can have at most 4,000 characters.");
  report("problem");
  following = true;
  outbox.add(text);
  write("");
  input.focus();
};

// Safari ends composition before the Enter that ended it, which only key code 229 reveals.
const composing = (event) => event.isComposing || event.keyCode === 229;
input.oninput = fit;
input.onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey && !composing(event)) composer.onsubmit(event);
};
byId("close").onclick = () => tell({ type: "close" });
addEventListener("keydown", (event) => event.key === "Escape" && !composing(event) && tell({ type: "close" }));
addEventListener("online", () => {
  feed.connect();
  outbox.retry();
});

// Follow the thread unless the reader has scrolled up. A change of size also scrolls, and does not count.
const range = () => scroller.scrollHeight - scroller.clientHeight;
let settledRange;
scroller.onscroll = () => {
  if (range() === settledRange) following = settledRange - scroller.scrollTop < 16;
};
const follower = new ResizeObserver(() => {
  settledRange = range();
  if (following) scroller.scrollTop = scroller.scrollHeight;
});
follower.observe(scroller);
follower.observe(byId("thread"));
thread.clear();
