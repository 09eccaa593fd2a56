// The grid: more rows as it scrolls, and a sort or grouping that refines as more of the table is read.

import { fetchPart, report } from "./swap.js";

const AHEAD = "800px"; // rows are fetched this far before they come into view

const FIRST_RETRY = 2000; // milliseconds, doubled after each failure
const LONGEST_RETRY = 60000;

const grid = () => document.getElementById("grid");

/** The grid at a URL, once the server answers. Rejects with the error shown in the grid's place. */
async function fetchGrid(url) {
  for (let wait = FIRST_RETRY; ; wait = Math.min(2 * wait, LONGEST_RETRY)) {
    const part = await fetchPart(url, "grid").catch(warn);
    if (part?.querySelector(".sheet")) {
      report(part);
      return part;
    }
    if (part) throw new Error(part.querySelector("[role=alert]").textContent);
    await new Promise((resume) => setTimeout(resume, wait));
  }
}

function warn(error) {
  report(grid().firstElementChild, error);
  grid().querySelector(".busy")?.classList.remove("busy");
}

function loadOnScroll(sheet, body) {
  if (!body.dataset.next) return;
  const watcher = new IntersectionObserver(
    async (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      grid().querySelector("[role=status]").classList.add("busy");
      try {
        const part = await fetchGrid(body.dataset.next);
        const more = part.querySelector("tbody");
        body.after(more);
        grid().querySelector("[role=status]").replaceWith(part.querySelector("[role=status]"));
        loadOnScroll(sheet, more);
      } catch (error) {
        warn(error);
      }
    },
    { root: sheet, rootMargin: AHEAD },
  );
  watcher.observe(body.lastElementChild);
}

async function refine(sheet) {
  while (sheet.dataset.refine) {
    const part = await fetchGrid(sheet.dataset.refine);
    sheet.dataset.refine = part.querySelector(".sheet").dataset.refine ?? "";
    for (const selector of ["thead", "tbody", "[role=status]"]) {
      grid().querySelector(selector).replaceWith(part.querySelector(selector));
    }
  }
  loadOnScroll(sheet, sheet.querySelector("tbody"));
}

const sheet = grid().querySelector(".sheet");
if (sheet) {
  const chosen = sheet.querySelector("th.chosen");
  if (chosen) sheet.scrollLeft = chosen.offsetLeft - (sheet.clientWidth - chosen.offsetWidth) / 2;
  refine(sheet).catch(warn);
}
