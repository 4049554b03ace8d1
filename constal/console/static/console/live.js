// Keeps the page current. A hint makes htmx fetch it again, and each region marked hx-swap-oob takes what changed.
const PING = 25000;
const STYLES = { time: { timeStyle: "short" }, seconds: { timeStyle: "medium" }, "": { dateStyle: "medium", timeStyle: "short" } };
const sources = new WeakMap();
const follower = document.querySelector("[data-follow]");

export const refresh = () => htmx.trigger(document.body, "changed");

// A form's CSRF token is masked anew in every response.
const sourceOf = (node) => node.outerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");

function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.textContent = moment.toLocaleString([], STYLES[time.dataset.style]);
    time.title = moment.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
  }
}

// A child that is unchanged stays in place, with its focus, its selection and its open details.
function patch(region, incoming) {
  const spare = [...region.children];
  const wanted = [...incoming.children].map((child) => {
    const source = sourceOf(child);
    const index = spare.findIndex((old) => sources.get(old) === source);
    if (index >= 0) return spare.splice(index, 1)[0];
    sources.set(child, source);
    localise(child);
    return child;
  });
  spare.forEach((old) => old.remove());
  wanted.forEach((child, index) => {
    if (region.children[index] === child) return;
    region.insertBefore(child, region.children[index] ?? null);
    htmx.process(child);
  });
}

document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  detail.shouldSwap = false;
  const following = follower && follower.scrollHeight - follower.clientHeight - follower.scrollTop < 40;
  const focused = document.activeElement.id;
  patch(detail.target, detail.fragment);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  if (following) follower.scrollTop = follower.scrollHeight;
});

export function connect(failures = 0) {
  const socket = new WebSocket(location.origin.replace("http", "ws") + document.body.dataset.socket);
  let heard = true;
  const pings = setInterval(() => {
    if (!heard || socket.readyState !== WebSocket.OPEN) return socket.onclose({});
    heard = false;
    socket.send("ping");
  }, PING);
  socket.onopen = () => {
    failures = 0;
    document.body.dataset.connection = "live";
    refresh();
  };
  socket.onmessage = ({ data }) => {
    heard = true;
    if (JSON.parse(data).type === "changed") refresh();
  };
  socket.onclose = ({ code }) => {
    socket.onclose = null;
    socket.close();
    clearInterval(pings);
    document.body.dataset.connection = "lost";
    if (code === 4401) refresh();
    setTimeout(connect, Math.min(500 * 2 ** failures, 10000) * (0.5 + Math.random() / 2), failures + 1);
  };
}

for (const child of document.querySelectorAll("[hx-swap-oob] > *")) sources.set(child, sourceOf(child));
localise(document);
follower?.scrollTo({ top: follower.scrollHeight });
document.querySelector(".list [aria-current]")?.scrollIntoView({ block: "nearest" });
