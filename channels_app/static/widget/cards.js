// Confirmations, forms and receipts. `answer(method, body)` settles a card's wait.
import { element, text } from "./dom.js";

const rows = (fields) =>
  fields?.length && element("dl", {}, ...fields.flatMap(({ label, value }) => [text("dt", label), text("dd", value)]));

const card = (kind, title, ...children) =>
  element("div", { className: `card ${kind}`, role: "group", ariaLabel: title, tabIndex: -1 }, text("h2", title), ...children);

export const receipt = (event) =>
  card("receipt", `Done: ${event.title}`, event.text ? text("p", event.text) : rows(event.fields));

export function confirmation(event, answer) {
  const decide = (approved) => () => answer("POST", { approved });
  return card("", event.title, event.text && text("p", event.text), rows(event.fields), question([], ["Confirm", decide(true)], ["Cancel", decide(false)]));
}

export function form({ title, schema, fields: shown }, answer) {
  const fields = Object.entries(schema.properties ?? {}).map(([name, spec]) =>
    field(name, spec, schema.required?.includes(name)));
  const submit = () => answer("POST", Object.fromEntries(fields.map(({ name, read }) => [name, read()])));
  const labels = fields.map(({ label }) => label);
  return card("", title, rows(shown), question(labels, ["Continue", submit], ["Dismiss", () => answer("DELETE")]));
}

export function withdrawal(answer) {
  const button = element("button", { type: "button" }, "Withdraw request");
  button.onclick = () => {
    button.disabled = true;
    answer("DELETE").catch((error) => (button.disabled = error.status === 409));
  };
  return button;
}

export function close(node, { status, approved }) {
  const answered = { true: "Confirmed", false: "Cancelled" }[approved] ?? "Answered";
  if (node.contains(document.activeElement)) node.focus();
  node.lastChild.replaceWith(text("p", { answered, expired: "Expired", dismissed: "Dismissed", replaced: "Replaced by a later request" }[status] ?? "Closed", "outcome"));
}

function question(labels, [yes, accept], [no, decline]) {
  const problem = element("p", { role: "alert" });
  const controls = element("fieldset", {}, ...labels, problem, element("div", { className: "actions" },
    element("button", { className: "primary" }, yes),
    element("button", { type: "button", onclick: run(decline) }, no)));
  const node = element("form", { onsubmit: run(accept) }, controls);

  function run(action) {
    return async (event) => {
      event.preventDefault();
      node.parentNode.focus({ preventScroll: true });
      controls.disabled = true;
      problem.textContent = "";
      try {
        await action();
      } catch (error) {
        problem.textContent = error.message;
        controls.disabled = error.status === 409;
      }
    };
  }
  return node;
}

function field(name, spec, required) {
  const [input, read] = control(spec);
  const isBox = input.type === "checkbox";
  input.required = required && !isBox;
  const hints = [spec["x-currency"], !required && !isBox && "optional"].filter(Boolean).join(", ");
  const label = element("label", {}, text("span", (spec.title ?? name) + (hints && ` (${hints})`)), input);
  return { name, label, read: () => (input.value.trim() ? read(input) : undefined) };
}

function control(spec) {
  if (spec.enum) {
    const options = spec.enum.map((value, index) => new Option(spec["x-labels"]?.[index] ?? value, index));
    return [element("select", {}, new Option("Choose…", ""), ...options), ({ value }) => spec.enum[value]];
  }
  if (spec.type === "boolean") return [element("input", { type: "checkbox" }), ({ checked }) => checked];
  if (spec.type === "number" || spec.type === "integer") {
    const step = spec.multipleOf ?? (spec.type === "integer" ? 1 : "any");
    return [element("input", { type: "number", step }), ({ value }) => Number(value)];
  }
  const input = text(spec.maxLength > 200 ? "textarea" : "input");
  if (spec.maxLength) input.maxLength = spec.maxLength;
  return [input, ({ value }) => value.trim()];
}
