// One topic as its users saw it at the selected event. What had not yet appeared is faded.

/* global run, view, evidence, byId, make, seconds, firstWhere, onChange, select, follow, isFollowed */

{
  /** How many messages are drawn on each side of the selected moment. */
  const AROUND = 40;
  /** A longer message is shown whole only while it is selected. */
  const PREVIEW_CHARS = 160;
  const chooser = byId("room", HTMLSelectElement);
  const chat = byId("chat", HTMLDivElement);

  /** @typedef {{ posted: number, latest: ChatMessage | ChatNotice }} Item */

  /** @type {(room: Room, now: number) => Item[]} */
  function itemsAt(room, now) {
    /** @type {Map<number | ChatNotice, Item>} */
    const items = new Map();
    for (const change of room.changes) {
      const key = change.type === "notice" ? change : change.id;
      const item = items.get(key);
      if (item && change.event > now) continue;
      if (change.type === "deletion") items.delete(key);
      else items.set(key, { posted: item?.posted ?? change.event, latest: change });
    }
    return [...items.values()];
  }

  /** @type {(item: Item) => HTMLElement} */
  function itemElement({ posted, latest }) {
    if (latest.type === "notice") return make("div", "notice", latest.text);
    const [at, , , , [thread]] = run.events[posted];
    const keys = latest.buttons.map((label) => make("span", "key", label));
    const time = make("small", "", `${latest.event > posted ? "edited, " : ""}${seconds(at)} s`);
    const cut = latest.text.length > PREVIEW_CHARS && posted !== view.selected;
    const text = cut ? `${latest.text.slice(0, PREVIEW_CHARS)}… (${latest.text.length} characters)` : latest.text;
    const bubble = make("div", latest.bot ? "bubble bot" : "bubble", make("p", "", text), ...keys, time);
    bubble.classList.toggle("followed", isFollowed(posted));
    bubble.classList.toggle("evidence", evidence.has(posted));
    bubble.onclick = () => {
      select(posted);
      if (thread !== undefined) follow(thread);
    };
    return bubble;
  }

  function draw() {
    const now = view.selected ?? Infinity;
    const at = view.selected === null ? "the end" : `${seconds(run.events[now][0])} s`;
    byId("chat-time", HTMLSpanElement).textContent = `at ${at}`;
    const items = itemsAt(run.chat[chooser.selectedIndex] ?? { name: "", changes: [] }, now);
    const next = firstWhere(items, (item) => item.posted > now);
    const [start, end] = [Math.max(0, next - AROUND), Math.min(items.length, next + AROUND)];
    const [seen, later] = [items.slice(start, next).map(itemElement), items.slice(next, end).map(itemElement)];
    for (const element of later) element.classList.add("later");
    /** @type {(count: number, side: string) => HTMLElement[]} */
    const more = (count, side) => (count > 0 ? [make("div", "notice", `${count} more: select ${side} event`)] : []);
    chat.replaceChildren(...more(start, "an earlier"), ...seen, ...later, ...more(items.length - end, "a later"));
    if (items.length === 0) chat.append(make("div", "notice", "Nothing appeared in a chat."));
    const newest = seen.at(-1);
    chat.scrollTop = newest ? newest.offsetTop + newest.offsetHeight - chat.clientHeight * 0.8 : 0;
  }

  /** Turns to the topic of the selected event, or else of the message that it concerns. */
  function turnToSelection() {
    const { selected } = view;
    if (selected === null) return;
    const threads = run.events[selected][4];
    /** @type {(event: number) => boolean} */
    const related = (event) => event === selected || run.events[event][4].some((thread) => threads.includes(thread));
    const room = run.chat.findIndex(({ changes }) => changes.some((change) => related(change.event)));
    if (room >= 0) chooser.selectedIndex = room;
  }

  for (const room of run.chat) chooser.add(new Option(room.name));
  chooser.onchange = draw;
  onChange(["selection"], turnToSelection);
  onChange(["filter", "selection"], draw);
}
