// What the settings forms do in the browser. The server checks the same things, so each form works without it.
const on = (name, handle) => document.addEventListener(name, handle);
const guarded = document.querySelector("[data-guarded]");

function showGroupsThatApply() {
  for (const group of document.querySelectorAll("[data-when]")) {
    const [name, ...values] = group.dataset.when.split(",");
    group.hidden = !values.includes(group.form.elements[name].value);
  }
}

// A table always ends in an empty row.
function growTable(row) {
  if (!row || row.nextElementSibling) return;
  const next = row.cloneNode(true);
  for (const cell of next.querySelectorAll("input, select")) cell.value = "";
  row.after(next);
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // Without HTTPS there is no clipboard, and the selection is left for the keyboard.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(source.textContent);
  button.textContent = "Copied";
}

on("input", ({ target }) => {
  if (target.form === guarded) guarded?.toggleAttribute("data-edited", true);
  growTable(target.closest(".rows tr"));
  showGroupsThatApply();
});

// The server cuts off a request that is too large, before any page could explain it.
on("change", ({ target }) => {
  const { largest, most } = target.dataset;
  if (!largest) return;
  const over = target.files.length > most || [...target.files].reduce((sum, file) => sum + file.size, 0) > largest;
  target.setCustomValidity(over ? `Choose up to ${most} files and ${largest / 2 ** 20} MB at a time.` : "");
  target.reportValidity();
});

on("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-clear]")) {
    target.form.toggleAttribute("data-edited", true);
    const row = target.closest("tr");
    row.nextElementSibling.querySelector("input, select").focus();
    row.remove();
  }
});

on("submit", (event) => {
  const { confirm: question } = event.target.dataset;
  if (question && !confirm(question)) event.preventDefault();
  event.target.removeAttribute("data-edited");
});

addEventListener("beforeunload", (event) => {
  if (guarded?.hasAttribute("data-edited")) event.preventDefault();
});
addEventListener("pageshow", showGroupsThatApply);

showGroupsThatApply();
document.querySelector(".menu [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
document.querySelector("[data-first]")?.focus();
