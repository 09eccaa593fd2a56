// What every page does: shortcuts, menus, copying, and forms that answer as you type.

import "./forms.js";
import { swap } from "./swap.js";

const TYPING_PAUSE = 120;
const POLL_PAUSE = 1000;
const RETRY_PAUSE = 3000;
const COPIED_PAUSE = 2000;

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(except)) menu.open = false;
  }
}

async function copy(button) {
  const text = button.closest("figure").querySelector("pre");
  const label = button.querySelector("span");
  try {
    await navigator.clipboard.writeText(text.textContent);
    label.textContent = "Copied";
  } catch {
    // Browsers give the clipboard only to pages on HTTPS or on this machine.
    getSelection().selectAllChildren(text);
    label.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (label.textContent = "Copy"), COPIED_PAUSE);
}

async function poll() {
  const part = document.querySelector("[data-poll]");
  if (!part) return;
  const isFresh = await swap(part.id, location.href);
  setTimeout(poll, isFresh ? POLL_PAUSE : RETRY_PAUSE);
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    event.target.closest(".menu")?.querySelector("summary").focus();
    closeMenus(null);
  } else if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    document.querySelector("[name=q]")?.focus();
  }
});

addEventListener("click", (event) => {
  const { target } = event;
  closeMenus(target);
  const question = target.closest("[data-confirm]")?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  const copier = target.closest("[data-copy]");
  if (copier) copy(copier);
});

for (const editor of document.querySelectorAll(".editor")) {
  editor.addEventListener("toggle", () => {
    if (editor.open) editor.querySelector("textarea, input:not([type=hidden])").focus();
  });
}

for (const form of document.querySelectorAll("[data-live]")) {
  let timer;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    const url = `${new URL(form.action).pathname}?${new URLSearchParams(new FormData(form))}`;
    timer = setTimeout(swap, TYPING_PAUSE, form.dataset.live, url);
  });
}

for (const tab of document.querySelectorAll("[aria-current=page]")) {
  const strip = tab.parentElement; // on a narrow screen it scrolls
  strip.scrollLeft = tab.offsetLeft - (strip.clientWidth - tab.offsetWidth) / 2;
}
setTimeout(poll, POLL_PAUSE);
