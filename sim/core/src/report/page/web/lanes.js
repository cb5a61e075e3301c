// The chart: a lane for each party, with bands, events and violations on one time axis.

/* global run, view, evidence, byId, seconds, firstWhere, onChange, select, zoomTo, zoomBy, isFollowed */

{
  const [GUTTER, AXIS, LANE] = [84, 22, 30];
  /** In pixels: how near the pointer must be to an event, and how far a click may slip. */
  const [REACH, SLIP] = [8, 3];
  const [TICK_GAP, FEWEST_LETTERS] = [80, 9];
  const canvas = byId("lanes", HTMLCanvasElement);
  const tip = byId("tip", HTMLDivElement);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const style = getComputedStyle(document.body);
  const height = AXIS + LANE * run.lanes.length;
  let width = 0;

  /** @type {(name: string) => string} */
  const colour = (name) => style.getPropertyValue(`--${name}`);
  /** @type {(at: number) => number} */
  const xOf = (at) => GUTTER + ((view.axis.placeOf(at) - view.from) / (view.to - view.from)) * (width - GUTTER);
  /** @type {(x: number) => number} */
  const placeAt = (x) => view.from + ((x - GUTTER) / (width - GUTTER)) * (view.to - view.from);
  /** @type {(x: number) => number} */
  const timeAt = (x) => view.axis.timeAt(placeAt(x));
  /** @type {(lane: number) => number} */
  const topOf = (lane) => AXIS + lane * LANE;
  /** @type {(index: number) => [number, number]} */
  const spotOf = (index) => [xOf(run.events[index][0]), topOf(run.events[index][1]) + LANE * 0.62];

  /** @type {(from: number, to: number) => number[]} */
  function shownBetween(from, to) {
    const start = firstWhere(view.shown, (index) => run.events[index][0] >= from);
    const end = firstWhere(view.shown, (index) => run.events[index][0] > to);
    return view.shown.slice(start, end);
  }

  /** @type {(name: string, x: number, y: number, wide: number, high: number) => void} */
  function box(name, x, y, wide, high) {
    pen.fillStyle = colour(name);
    pen.fillRect(x, y, wide, high);
  }

  /** @returns {number[]} round times, or on a squeezed axis those of events */
  function ticks() {
    const [from, to] = [Math.max(0, timeAt(GUTTER)), timeAt(width)];
    const times = [];
    if (view.squeezed) {
      for (const at of view.axis.times.filter((at) => from <= at && at <= to)) {
        if (times.length === 0 || xOf(at) - xOf(times[times.length - 1]) >= TICK_GAP) times.push(at);
      }
      return times;
    }
    const least = ((to - timeAt(GUTTER)) * TICK_GAP) / (width - GUTTER);
    const unit = 10 ** Math.floor(Math.log10(least));
    const step = Math.max(0.001, unit * ([1, 2, 5].find((factor) => factor * unit >= least) ?? 10));
    for (let tick = Math.ceil(from / step); tick * step <= to; tick++) times.push(tick * step);
    return times;
  }

  function drawAxis() {
    for (const at of ticks()) {
      const x = Math.round(xOf(at));
      box("line", x, AXIS - 16, 1, height);
      pen.fillStyle = colour("faint");
      pen.fillText(`${Number(seconds(at))} s`, x + 4, AXIS - 7);
    }
  }

  function drawBands() {
    const bands = run.bands.filter((band) => xOf(band.to) >= GUTTER && xOf(band.from) <= width);
    // Short bands go over long ones, and the thin line of leadership over all.
    bands.sort((a, b) => Number(a.kind === "leader") - Number(b.kind === "leader") || b.to - b.from - (a.to - a.from));
    for (const { kind, lane, from, to, label } of bands) {
      const x = Math.max(xOf(from), GUTTER);
      const wide = Math.max(Math.min(xOf(to), width) - x, 1.5);
      if (kind === "leader") {
        box(kind, x, topOf(lane) + LANE - 4, wide, 4);
        continue;
      }
      box(kind, x, topOf(lane) + 1, wide, LANE - 1);
      pen.fillStyle = colour("ink");
      const letters = Math.floor((label.length * (wide - 8)) / pen.measureText(label).width);
      const shown = letters < label.length ? `${label.slice(0, letters - 2)}…` : label;
      if (letters >= FEWEST_LETTERS) pen.fillText(shown, x + 4, topOf(lane) + 11);
    }
  }

  function drawThread() {
    pen.beginPath();
    for (const index of view.shown.filter(isFollowed)) pen.lineTo(...spotOf(index));
    pen.strokeStyle = colour("accent");
    pen.lineWidth = 1.25;
    pen.stroke();
  }

  /** Marks that share a pixel are drawn once, which keeps a long run quick. */
  function drawEvents() {
    const events = shownBetween(timeAt(GUTTER), timeAt(width));
    /** @type {[EventKind, string, number][]} */
    const looks = [["routine", "line", 2], ["plain", "faint", 2.5], ["step", "accent", 3.5], ["fault", "fault", 3.5]];
    for (const [kind, name, radius] of looks) {
      const last = run.lanes.map(() => -1);
      pen.fillStyle = colour(kind === "plain" && view.thread !== null ? "accent" : name);
      for (const index of events) {
        const [at, lane, itsKind] = run.events[index];
        if (itsKind !== kind || xOf(at) - last[lane] < 1.5) continue;
        const [x, y] = spotOf(index);
        last[lane] = x;
        pen.beginPath();
        pen.arc(x, y, radius, 0, 2 * Math.PI);
        pen.fill();
      }
    }
  }

  /** @type {(index: number, name: string, radius: number) => void} */
  function ring(index, name, radius) {
    pen.beginPath();
    pen.arc(...spotOf(index), radius, 0, 2 * Math.PI);
    pen.strokeStyle = colour(name);
    pen.lineWidth = 2;
    pen.stroke();
  }

  function drawMarks() {
    if (view.selected !== null) {
      box("accent", Math.round(spotOf(view.selected)[0]), AXIS, 1, height);
      ring(view.selected, "accent", 8);
    }
    for (const { name, at } of run.problems.toReversed()) {
      if (at === null || xOf(at) < GUTTER || xOf(at) > width) continue;
      const [x, wide] = [Math.round(xOf(at)), pen.measureText(name).width + 12];
      const left = x + wide > width ? x - wide + 1 : x;
      box("broken", x - 1, 2, 2, height);
      box("broken", left, 2, wide, AXIS - 4);
      pen.fillStyle = colour("paper");
      pen.fillText(name, left + 6, AXIS - 7);
    }
    for (const index of evidence) ring(index, "broken", 5);
  }

  function drawNames() {
    box("panel", 0, 0, GUTTER, height);
    pen.font = `600 12px ${style.fontFamily}`;
    run.lanes.forEach((name, lane) => {
      box("line", 0, topOf(lane), GUTTER, 1);
      pen.fillStyle = colour("ink");
      pen.fillText(name, 14, topOf(lane) + 19, GUTTER - 18);
    });
  }

  function draw() {
    width = canvas.clientWidth;
    if (width <= GUTTER) return;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.fontFamily}`;
    run.lanes.forEach((_, lane) => box("line", 0, topOf(lane), width, 1));
    drawAxis();
    drawBands();
    drawThread();
    drawEvents();
    drawMarks();
    drawNames();
  }

  /** @type {(pointer: MouseEvent) => number} */
  const laneUnder = (pointer) => Math.floor((pointer.offsetY - AXIS) / LANE);

  /** @type {(pointer: MouseEvent) => number | undefined} */
  function eventUnder(pointer) {
    const near = shownBetween(timeAt(pointer.offsetX - REACH), timeAt(pointer.offsetX + REACH));
    /** @type {(index: number) => number} */
    const distance = (index) => Math.abs(spotOf(index)[0] - pointer.offsetX);
    const inLane = near.filter((index) => run.events[index][1] === laneUnder(pointer));
    return inLane.sort((a, b) => distance(a) - distance(b))[0];
  }

  /** @type {(pointer: MouseEvent) => void} */
  function explain(pointer) {
    const [at, index] = [timeAt(pointer.offsetX), eventUnder(pointer)];
    const lines = run.bands
      .filter((band) => band.lane === laneUnder(pointer) && band.from <= at && at <= band.to)
      .map((band) => `${seconds(band.from)} to ${seconds(band.to)}: ${band.label}`);
    if (index !== undefined) lines.unshift(`${seconds(run.events[index][0])}: ${run.events[index][3]}`);
    tip.textContent = lines.join("\n");
    tip.hidden = lines.length === 0;
    tip.style.left = "0";
    tip.style.left = `${Math.min(pointer.clientX + 12, innerWidth - tip.offsetWidth - 8)}px`;
    tip.style.top = `${pointer.clientY + 16}px`;
  }

  let pressedAt = 0;
  let grabbed = 0;
  canvas.onpointerdown = (pointer) => {
    [pressedAt, grabbed] = [pointer.offsetX, placeAt(pointer.offsetX)];
    canvas.setPointerCapture(pointer.pointerId);
  };
  canvas.onpointermove = (pointer) => {
    if (!canvas.hasPointerCapture(pointer.pointerId)) return explain(pointer);
    const shift = grabbed - placeAt(pointer.offsetX);
    zoomTo(view.from + shift, view.to + shift);
  };
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onclick = (pointer) => {
    const index = eventUnder(pointer);
    if (index !== undefined && Math.abs(pointer.offsetX - pressedAt) <= SLIP) select(index);
  };
  canvas.onwheel = (wheel) => {
    // Over the names, the wheel scrolls through a cluster too tall to fit.
    if (wheel.offsetX < GUTTER) return;
    wheel.preventDefault();
    tip.hidden = true;
    const shift = placeAt(GUTTER + wheel.deltaX) - view.from;
    if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) zoomTo(view.from + shift, view.to + shift);
    else zoomBy(1.003 ** wheel.deltaY, placeAt(wheel.offsetX));
  };

  let frame = 0;
  const redraw = () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  };
  canvas.style.height = `${height}px`;
  onChange(["filter", "selection", "span"], redraw);
  new ResizeObserver(redraw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
}
