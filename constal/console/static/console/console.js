// Forms and failures. htmx sends the requests; what the server answers never replaces a form.
import { connect, refresh } from "./live.js";

const problem = document.getElementById("problem");
const drafts = () => [...document.querySelectorAll("textarea, input[type=text]")].some((input) => input.value);
const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const on = (name, handle) => document.addEventListener(name, handle);

function report(sentence = "") {
  problem.firstElementChild.textContent = sentence;
  problem.hidden = !sentence;
}

const explain = (xhr) => {
  if (xhr.getResponseHeader("Content-Type")?.startsWith("text/plain")) return xhr.responseText;
  if (xhr.status === 413) return "That is too long to send.";
  if (xhr.status === 403) return "This form has expired. Copy what you typed, and reload the page.";
  return `${xhr.status ? "The server could not do that" : "The server cannot be reached"}. What you typed is kept.`;
};

on("htmx:configRequest", ({ detail }) => {
  if (detail.verb !== "post") return;
  report();
  // Signing in again, in another tab, changes the token.
  const token = document.cookie.match(/(?:^|; )constal_csrf=(\w+)/);
  if (token) detail.parameters.csrfmiddlewaretoken = token[1];
});

on("htmx:afterRequest", ({ detail: { xhr, elt, successful, requestConfig } }) => {
  if (requestConfig.verb === "get") {
    if ([401, 403, 404].includes(xhr.status)) drafts() ? report(explain(xhr)) : location.reload();
  } else if (!successful) {
    report(explain(xhr));
    refresh();
  } else if (elt.matches(".composer")) {
    sent(elt, requestConfig.parameters.text);
  } else {
    elt.reset?.(); // A form that its answer replaced reports through its parent.
  }
});

// More may have been typed while the reply was on its way.
function sent(composer, words) {
  const { text, event_id } = composer.elements;
  if (text.value.startsWith(words)) text.value = text.value.slice(words.length).trimStart();
  event_id.value = newId();
  document.querySelector("[data-follow]").scrollTo({ top: 1e9 });
}

// The same words sent twice are one reply. Edited words are another.
on("input", ({ target }) => {
  if (target.form?.matches(".composer")) target.form.elements.event_id.value = newId();
});

on("keydown", (event) => {
  // Safari ends composition before the Enter that ended it, which only key code 229 reveals.
  if (event.isComposing || event.keyCode === 229) return;
  if (event.key === "Escape") report();
  if (event.key === "Enter" && !event.shiftKey && event.target.matches(".composer textarea")) {
    event.preventDefault();
    if (event.target.value.trim()) event.target.form.requestSubmit();
  }
});

problem.lastElementChild.onclick = () => report();
connect();
