// The lineage graph: pan, zoom, and open a neighbour in place. The server lays it out.

import { swap } from "./swap.js";

const ZOOM_STEP = 1.25;
const KEY_STEP = 60;
const LARGEST_FIT = 1.15;
const SMALLEST_START = 0.65; // any smaller cannot be read, so a large graph starts at its subject
const DRAG_SLACK = 4; // a click may wobble by this many pixels
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function attachControls(svg) {
  const { width, height } = svg.viewBox.baseVal;
  let x, y, scale; // the point at the centre, and the pixels to a unit

  function show(toX, toY, toScale) {
    [x, y, scale] = [toX, toY, Math.min(Math.max(toScale, 0.05), 4)];
    const [across, down] = [svg.clientWidth / scale, svg.clientHeight / scale];
    svg.setAttribute("viewBox", `${x - across / 2} ${y - down / 2} ${across} ${down}`);
  }
  const pan = (right, down) => show(x + right / scale, y + down / scale, scale);
  const zoom = (factor) => show(x, y, scale * factor);
  const fitting = () => Math.min(svg.clientWidth / width, svg.clientHeight / height, LARGEST_FIT);
  const actions = {
    in: () => zoom(ZOOM_STEP),
    out: () => zoom(1 / ZOOM_STEP),
    fit: () => show(width / 2, height / 2, fitting()),
  };
  function centre(box, toScale) {
    const { e, f } = box.transform.baseVal[0].matrix;
    const half = Math.min(svg.clientWidth / toScale, width) / 2; // no need to show past the ends
    show(Math.min(Math.max(e, half), width - half), f, toScale);
  }

  for (const button of svg.parentElement.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", actions[button.dataset.zoom]);
  }
  svg.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 500));
  });
  svg.addEventListener("keydown", (event) => {
    const action = actions[{ "+": "in", "=": "in", "-": "out", 0: "fit" }[event.key]];
    if (event.ctrlKey || event.metaKey || event.altKey || !(action || ARROWS[event.key])) return;
    event.preventDefault();
    if (action) action();
    else pan(...ARROWS[event.key].map((way) => way * KEY_STEP));
  });
  svg.addEventListener("focusin", ({ target }) => {
    const box = target.closest(".box");
    if (box && target.matches(":focus-visible") && scale > fitting()) centre(box, scale);
  });

  let dragStart;
  svg.addEventListener("dragstart", (event) => event.preventDefault());
  svg.addEventListener("pointerdown", (event) => (dragStart = event));
  svg.addEventListener("pointermove", (event) => {
    if (!event.buttons || !dragStart) return;
    const [right, down] = [dragStart.clientX - event.clientX, dragStart.clientY - event.clientY];
    if (Math.hypot(right, down) > DRAG_SLACK) svg.setPointerCapture(event.pointerId);
    if (!svg.hasPointerCapture(event.pointerId)) return;
    pan(right, down);
    dragStart = event;
  });

  svg.addEventListener("click", async (event) => {
    const opener = event.target.closest(".opener");
    if (!opener) return;
    event.preventDefault();
    if (!(await swap("lineage", opener.getAttribute("href")))) return;
    attachControls(document.querySelector(".graph"));
    document.getElementById(opener.id)?.focus({ preventScroll: true });
  });

  const start = svg.querySelector(".start");
  if (start && fitting() < SMALLEST_START) centre(start, SMALLEST_START);
  else actions.fit();
}

const graph = document.querySelector(".graph");
if (graph) attachControls(graph);
