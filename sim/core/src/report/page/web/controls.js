// The heading, what went wrong, the toolbar and the keys. This starts the page.

/* global run, view, byId, make, seconds, firstWhere, onChange, refilter, select, zoomBy, fit, follow, eventRow, placeOf */

{
  const chooser = byId("follow", HTMLSelectElement);
  const search = byId("search", HTMLInputElement);
  const routine = byId("routine", HTMLInputElement);
  const squeeze = byId("squeeze", HTMLInputElement);

  function showHeading() {
    const title = `${run.scenario}, seed ${run.seed}`;
    document.title = `${run.verdict}: ${title}`;
    byId("title", HTMLHeadingElement).textContent = title;
    byId("replay", HTMLElement).textContent = run.replay;
    Object.assign(byId("verdict", HTMLSpanElement), { textContent: run.verdict, className: run.verdict });
  }

  /** @type {(told: Told) => HTMLElement} */
  function storyRow({ index, source }) {
    const row = eventRow(index);
    if (source !== null) row.append(make("span", "source", source));
    return row;
  }

  /** @type {(problem: Problem) => HTMLElement} */
  function problemCard({ name, at, seen, promise, story }) {
    const heading = make("h2", "", at === null ? name : `${name} at ${seconds(at)} s`);
    const words = make("div", "", heading, make("p", "", seen));
    if (promise !== "") words.append(make("p", "promise", `Promised: ${promise}`));
    return make("div", "problem", words, make("div", "", ...story.map(storyRow)));
  }

  function listThreads() {
    /** @type {number[]} */
    const starts = [];
    for (const [at, , , , threads] of run.events) for (const thread of threads) starts[thread] ??= at;
    chooser.add(new Option("every message"));
    run.threads.forEach(({ label }, thread) => chooser.add(new Option(`${seconds(starts[thread] ?? 0)} s: ${label}`)));
  }

  function showFilters() {
    chooser.selectedIndex = (view.thread ?? -1) + 1;
    search.value = view.search;
    routine.checked = view.routine;
    squeeze.checked = view.squeezed;
    const [shown, all] = [view.shown.length, run.events.length].map((count) => count.toLocaleString("en"));
    byId("count", HTMLSpanElement).textContent = `${shown} of ${all} events`;
  }

  /** @type {(factor: number) => void} */
  function zoom(factor) {
    const place = view.selected === null ? NaN : placeOf(view.selected);
    zoomBy(factor, view.from <= place && place <= view.to ? place : (view.from + view.to) / 2);
  }

  /** @type {(forward: boolean) => void} */
  function step(forward) {
    const from = view.selected ?? -1;
    const next = firstWhere(view.shown, (index) => (forward ? index > from : index >= from));
    const index = view.shown[forward ? next : next - 1];
    if (index !== undefined) select(index);
  }

  /** @type {Record<string, () => void>} */
  const keys = {
    ArrowDown: () => step(true),
    ArrowUp: () => step(false),
    "+": () => zoom(0.5),
    "-": () => zoom(2),
    0: () => fit(view.shown),
    "/": () => search.focus(),
    Escape: () => follow(null),
  };
  document.onkeydown = (key) => {
    const typing = key.target === search || key.target instanceof HTMLSelectElement;
    if (!Object.hasOwn(keys, key.key) || key.ctrlKey || key.metaKey || (typing && key.key !== "Escape")) return;
    key.preventDefault();
    keys[key.key]();
  };
  byId("zoom-in", HTMLButtonElement).onclick = keys["+"];
  byId("zoom-out", HTMLButtonElement).onclick = keys["-"];
  byId("fit", HTMLButtonElement).onclick = keys[0];
  chooser.onchange = () => follow(chooser.selectedIndex > 0 ? chooser.selectedIndex - 1 : null);
  search.oninput = routine.onchange = squeeze.onchange = () => {
    [view.search, view.routine, view.squeezed] = [search.value, routine.checked, squeeze.checked];
    refilter();
  };

  showHeading();
  byId("problems", HTMLElement).append(...run.problems.map(problemCard));
  listThreads();
  onChange(["filter"], showFilters);
  refilter();
  fit(view.shown);
  const culprit = run.problems[0]?.evidence.at(-1);
  if (culprit !== undefined) select(culprit);
}
