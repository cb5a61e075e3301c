// The list of events, which holds only the rows in sight, and the selected event in full.

/* global run, view, evidence, needed, byId, make, seconds, firstWhere, onChange, select, follow */
/* exported eventRow */

/** @type {(index: number) => HTMLElement} */
function eventRow(index) {
  const [at, lane, kind, text] = run.events[index];
  const cells = [make("span", "time", seconds(at)), make("span", "lane", run.lanes[lane]), make("span", "text", text)];
  const row = make("div", `row ${evidence.has(index) ? "evidence" : kind}`, ...cells);
  if (needed.has(index)) row.classList.add("needed");
  row.onclick = () => select(index);
  return row;
}

{
  /** The height of a row, as the style sheet has it. */
  const ROW = 22;
  const THREADS_OFFERED = 3;
  const list = byId("events", HTMLDivElement);
  const rows = byId("rows", HTMLDivElement);
  const detail = byId("detail", HTMLParagraphElement);

  function draw() {
    const first = Math.floor(list.scrollTop / ROW);
    const inSight = view.shown.slice(first, first + Math.ceil(list.clientHeight / ROW) + 1);
    const elements = inSight.map((index, offset) => {
      const row = eventRow(index);
      row.role = "option";
      row.ariaSelected = String(index === view.selected);
      row.classList.toggle("selected", index === view.selected);
      row.style.top = `${(first + offset) * ROW}px`;
      return row;
    });
    rows.replaceChildren(...elements);
  }

  function reveal() {
    rows.style.height = `${view.shown.length * ROW}px`;
    const top = firstWhere(view.shown, (index) => index >= (view.selected ?? 0)) * ROW;
    const spare = list.clientHeight - ROW;
    const overshoot = top < list.scrollTop ? top - list.scrollTop : Math.max(0, top - spare - list.scrollTop);
    // The next row scrolls into sight. A far one comes to the middle, with its surroundings.
    list.scrollTop = Math.abs(overshoot) <= ROW ? list.scrollTop + overshoot : top - spare / 2;
    draw();
  }

  function describe() {
    if (view.selected === null) {
      detail.replaceChildren("Click an event, or step with ↑ and ↓. Scroll over the lanes to zoom, and drag to move.");
      return;
    }
    const [at, , , text, threads] = run.events[view.selected];
    const others = threads.filter((thread) => thread !== view.thread).slice(0, THREADS_OFFERED);
    const buttons = others.map((thread) => {
      const button = make("button", "", `Follow ${run.threads[thread].label}`);
      button.onclick = () => follow(thread);
      return button;
    });
    detail.replaceChildren(`${seconds(at)} s: ${text}`, ...buttons);
  }

  list.onscroll = draw;
  new ResizeObserver(draw).observe(list);
  onChange(["filter", "selection"], describe);
  onChange(["filter", "selection"], reveal);
}
