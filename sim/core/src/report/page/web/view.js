// The run, and what the reader has chosen to see of it. The other scripts draw this.

/* global Axis */
/* exported run, view, evidence, needed, byId, make, seconds, onChange, refilter, select, zoomTo, zoomBy, fit, follow, isFollowed, placeOf */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return element;
}

/**
 * A string among `children` becomes text, never markup.
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @type {(at: number) => string} */
const seconds = (at) => at.toFixed(3);

/** @type {Run} */
const run = JSON.parse(byId("run", HTMLScriptElement).text);
const evidence = new Set(run.problems.flatMap((problem) => problem.evidence));
const needed = new Set(run.problems.flatMap(({ story }) => story.filter((told) => told.needed).map((told) => told.index)));
/** In places along the axis. */
const SHORTEST_SPAN = 10;

const view = {
  /** The events that pass the filters, in order. @type {number[]} */
  shown: [],
  /** @type {number | null} */
  selected: null,
  /** @type {number | null} */
  thread: null,
  search: "",
  routine: false,
  squeezed: false,
  axis: new Axis(run.end, null),
  /** The places at the two edges of the chart. */
  from: 0,
  to: SHORTEST_SPAN,
};

/** @typedef {"filter" | "selection" | "span"} Aspect */
/** @type {{ aspects: Aspect[], draw: () => void }[]} */
const listeners = [];

/** @type {(aspects: Aspect[], draw: () => void) => void} */
function onChange(aspects, draw) {
  listeners.push({ aspects, draw });
}

/** @type {(aspect: Aspect) => void} */
function changed(aspect) {
  for (const { aspects, draw } of listeners) if (aspects.includes(aspect)) draw();
}

/** @type {(index: number) => number} */
const placeOf = (index) => view.axis.placeOf(run.events[index][0]);

/** @type {(index: number) => boolean} */
function isFollowed(index) {
  return view.thread !== null && run.events[index][4].includes(view.thread);
}

/** A followed message is shown among the faults that struck while it was on its way. */
function refilter() {
  const words = view.search.toLowerCase();
  const first = run.events.findIndex((_, index) => isFollowed(index));
  const last = run.events.findLastIndex((_, index) => isFollowed(index));
  view.shown = [];
  run.events.forEach(([, , kind, text], index) => {
    const meanwhile = kind === "fault" && first < index && index < last;
    if (view.thread !== null && !isFollowed(index) && !meanwhile) return;
    if (kind === "routine" && !view.routine && !evidence.has(index) && index !== view.selected) return;
    if (words === "" || text.toLowerCase().includes(words)) view.shown.push(index);
  });
  const [from, to] = [view.axis.timeAt(view.from), view.axis.timeAt(view.to)];
  view.axis = new Axis(run.end, view.squeezed ? view.shown.map((index) => run.events[index][0]) : null);
  zoomTo(view.axis.placeOf(from), view.axis.placeOf(to));
  changed("filter");
}

/**
 * Selects an event, and lifts whatever hides it.
 * @param {number} index
 */
function select(index) {
  view.selected = index;
  if (!view.shown.includes(index)) {
    view.search = "";
    if (!isFollowed(index)) view.thread = null;
    refilter();
  }
  const place = placeOf(index);
  const half = (view.to - view.from) / 2;
  if (place < view.from || place > view.to) zoomTo(place - half, place + half);
  changed("selection");
}

/** @type {(thread: number | null) => void} */
function follow(thread) {
  view.thread = thread;
  view.squeezed = thread !== null;
  view.search = "";
  refilter();
  fit(view.shown);
  const lost = view.selected === null || !isFollowed(view.selected);
  if (thread !== null && lost && view.shown.length > 0) select(view.shown[0]);
}

/** @type {(from: number, to: number) => void} */
function zoomTo(from, to) {
  const margin = view.axis.length * 0.03 + SHORTEST_SPAN;
  const span = Math.min(Math.max(to - from, SHORTEST_SPAN), view.axis.length + 2 * margin);
  view.from = Math.max(-margin, Math.min((from + to - span) / 2, view.axis.length + margin - span));
  view.to = view.from + span;
  changed("span");
}

/** @type {(factor: number, around: number) => void} */
function zoomBy(factor, around) {
  const allowed = Math.max(factor, SHORTEST_SPAN / (view.to - view.from));
  zoomTo(around - (around - view.from) * allowed, around + (view.to - around) * allowed);
}

/**
 * @param {number[]} events in order
 */
function fit(events) {
  if (events.length === 0) return;
  const [from, to] = [placeOf(events[0]), placeOf(events[events.length - 1])];
  const margin = (to - from) * 0.03;
  zoomTo(from - margin, to + margin);
}
