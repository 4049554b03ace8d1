// Runs in the host page: the launcher, the chat's frame, and the memory of whose conversation it is.
(() => {
  const { src, dataset } = document.currentScript;
  if (window.Constal) return;
  const { origin } = new URL(src);
  const key = `constal:${dataset.channel}`;
  const holder = document.createElement("constal-chat");
  const root = holder.attachShadow({ mode: "open" });
  const launcher = root.appendChild(document.createElement("button"));
  let identity, customer = null, frame, isOpen = false;

  // A constructed sheet needs no request and no exception in the site's content security policy.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
button,iframe{position:fixed;z-index:2147483000;right:20px;border:0;box-shadow:0 0 0 1px #8883,0 8px 32px #0003}
button{bottom:20px;width:56px;height:56px;padding:15px;border-radius:50%;background:#22694f;cursor:pointer;outline-offset:3px}
svg{display:block;fill:none;stroke:#fff;stroke-width:2;stroke-linecap:round;stroke-linejoin:round}
iframe{bottom:88px;width:min(392px,100% - 40px);height:min(680px,100% - 108px);border-radius:16px;color-scheme:light dark;background:Canvas}
@media(max-width:480px),(max-height:480px){.ready{inset:var(--top,0) 0 auto;width:100%;height:var(--height,100%);border-radius:0}}`);
  root.adoptedStyleSheets = [sheet];

  const shape = (parent, tag) => parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  const icon = shape(shape(launcher, "svg"), "path");
  icon.parentNode.setAttribute("viewBox", "0 0 24 24");

  // Storage may be blocked, and a token malformed.
  function attempt(action) {
    try { return action(); } catch { return null; }
  }
  const subject = (jwt) => attempt(() => JSON.parse(atob(jwt.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))).sub);
  const forget = () => attempt(() => localStorage.removeItem(key));
  const tell = (message) => frame?.contentWindow?.postMessage(message, origin);
  const ours = (json) => attempt(() => JSON.parse(json).customer === customer);

  function recall() {
    const json = attempt(() => localStorage.getItem(key));
    if (ours(json)) return JSON.parse(json).conversation;
    forget();
  }

  function sync() {
    const conversation = recall();
    if (frame?.className) tell({ type: "state", identity, conversation });
  }

  // Removing the frame also ends its socket.
  function dropFrame() {
    frame?.remove();
    frame = null;
  }

  function show(open) {
    isOpen = open;
    launcher.setAttribute("aria-label", open ? "Close chat" : "Open chat");
    icon.setAttribute("d", open ? "M5 9l7 7 7-7" : "M6 4h12a3 3 0 013 3v7a3 3 0 01-3 3h-6l-5 4v-4H6a3 3 0 01-3-3V7a3 3 0 013-3z");
    if (open && !frame) {
      frame = document.createElement("iframe");
      frame.title = "Support chat";
      frame.src = `${origin}/widget/${encodeURIComponent(dataset.channel)}/`;
      frame.onload = () => tell({ type: "state", identity, conversation: recall() });
      root.append(frame);
    }
    if (frame) frame.hidden = !open;
    if (frame?.className && open) focus();
    // A frame that never answered is loaded afresh next time.
    if (!frame?.className && !open) dropFrame();
  }

  function focus() {
    frame.focus();
    tell({ type: "focus" });
  }

  function become(token) {
    const before = customer;
    identity = token || null;
    customer = token ? subject(token) ?? "" : null;
    if (customer === before) return;
    dropFrame();
    show(isOpen);
  }

  function identify(token) {
    become(token);
    sync();
  }

  function reset() {
    forget();
    dropFrame();
    become(null);
    show(false);
  }

  addEventListener("message", ({ source, origin: sender, data }) => {
    if (sender !== origin || !frame || source !== frame.contentWindow) return;
    if (data.type === "ready") {
      frame.className = "ready";
      sync();
      show(isOpen);
    } else if (data.type === "remember") {
      attempt(() => localStorage.setItem(key, JSON.stringify({ customer, conversation: data.conversation })));
    } else if (data.type === "close") {
      show(false);
      launcher.focus();
    }
  });

  // Another tab began this customer's conversation, or signed them out.
  addEventListener("storage", (event) => {
    if (event.key !== key) return;
    if (ours(event.newValue)) return sync();
    if (!ours(event.oldValue)) return;
    dropFrame();
    show(false);
    become(null);
  });

  // A phone's keyboard shrinks only the visual viewport.
  for (const type of ["resize", "scroll"]) visualViewport.addEventListener(type, () => {
    holder.style.setProperty("--top", `${visualViewport.offsetTop}px`);
    holder.style.setProperty("--height", `${visualViewport.height}px`);
  });

  launcher.onclick = () => show(!isOpen);
  window.Constal = { identify, reset, open: () => show(true), close: () => show(false) };
  show(false);
  if ("identity" in dataset) identify(dataset.identity);
  const mount = () => document.body.append(holder);
  if (document.body) mount();
  else addEventListener("DOMContentLoaded", mount);
})();
