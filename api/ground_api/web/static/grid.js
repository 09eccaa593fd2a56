// The grid: more rows as it scrolls, and a sort that refines as more of the table is read.

import { fetchPart, report } from "./swap.js";

const AHEAD = "800px"; // rows are fetched this far before they come into view

const grid = () => document.getElementById("grid");

/** The grid at a URL. Rejects with the error that the page shows in its place. */
async function fetchGrid(url) {
  const part = await fetchPart(url, "grid");
  if (part.querySelector(".sheet")) return part;
  throw new Error(part.querySelector("[role=alert]").textContent);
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

async function refineSort(sheet) {
  while (sheet.dataset.refine) {
    const part = await fetchGrid(sheet.dataset.refine);
    sheet.dataset.refine = part.querySelector(".sheet").dataset.refine ?? "";
    for (const selector of ["tbody", "[role=status]"]) {
      grid().querySelector(selector).replaceWith(part.querySelector(selector));
    }
  }
  loadOnScroll(sheet, sheet.querySelector("tbody"));
}

const sheet = grid().querySelector(".sheet");
if (sheet) {
  const chosen = sheet.querySelector("th.chosen");
  if (chosen) sheet.scrollLeft = chosen.offsetLeft - (sheet.clientWidth - chosen.offsetWidth) / 2;
  refineSort(sheet).catch(warn);
}
