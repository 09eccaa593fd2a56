// The search page: arrow keys walk the hits, and a file dropped anywhere on it is compared.

const box = document.querySelector("[name=q]");
const form = document.querySelector(".drop");
const chooser = form.elements.file;
const label = form.querySelector("span");
const invitation = label.textContent;

function compare() {
  if (!chooser.files.length) return;
  label.textContent = `Comparing ${chooser.files[0].name}…`;
  label.className = "busy";
  form.requestSubmit();
}

// Focus would scroll to the top, and the Back button should return to where the reader was.
if (performance.getEntriesByType("navigation")[0]?.type === "navigate") {
  box.focus({ preventScroll: true });
  box.setSelectionRange(box.value.length, box.value.length);
}

addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [box, ...document.querySelectorAll(".hits .grow > a")];
  if (!step || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
});

form.addEventListener("answered", () => {
  Object.assign(label, { textContent: invitation, className: "" });
  form.reset();
});
chooser.addEventListener("change", compare);
addEventListener("dragleave", () => form.classList.remove("ready"));
addEventListener("dragover", (event) => {
  event.preventDefault();
  form.classList.add("ready");
});
addEventListener("drop", (event) => {
  form.classList.remove("ready");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  chooser.files = event.dataTransfer.files;
  compare();
});
