// Uses the timeline page as a person would. `browser.sh` starts this in a scratch folder.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const pinfall = String(process.env.PINFALL);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-quic"] });
after(() => browser.close());
/** @type {Map<Page, import("playwright-core").CDPSession>} */
const sessions = new Map();

const FAILOVER = `
duration = "20s"
cluster = { nodes = ["a", "b", "c"], sessions = { alpha = "b" }, leader = "a" }
step = [
  { at = "2s", say = { session = "alpha", text = "run the tests" } },
  { at = "4s", partition = { between = [["c"], ["rest"]], for = "4s" } },
  { at = "5s", say = { session = "alpha", text = "deploy to production", agent = { takes = "1s" } } },
  { at = "5s", when = "after:send-message", crash = { node = "here", down = "9s", power = true } },
]`;

/**
 * Replays a scenario, and opens its page. Any error there, or any request, fails the test.
 * @param {import("node:test").TestContext} context
 * @param {string} name
 * @param {string} scenario
 * @param {string[]} flags
 * @returns {Promise<Page>}
 */
async function open(context, name, scenario, ...flags) {
  writeFileSync(`${name}.toml`, scenario);
  const replay = spawnSync(basename(pinfall), ["replay", `${name}.toml`, "--html", `${name}.html`, ...flags], {
    env: { PATH: dirname(pinfall) },
    stdio: ["ignore", "ignore", "inherit"],
  });
  assert.equal(replay.status, flags.includes("--without") ? 1 : 0);

  const page = await browser.newPage({ viewport: { width: 1200, height: 760 } });
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  sessions.set(page, devtools);
  /** @type {string[]} */
  const trouble = [];
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("console", (message) => trouble.push(message.text()));
  page.on("request", (request) => request.isNavigationRequest() || trouble.push(request.url()));
  context.after(async () => {
    await page.close();
    assert.deepEqual(trouble, []);
  });
  await page.goto(pathToFileURL(`${name}.html`).href);
  return page;
}

/** @type {(page: Page) => Promise<unknown>} */
const drawn = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
/** @type {(page: Page) => Promise<string>} */
const rows = async (page) => (await page.locator("#rows .text").allTextContents()).join("\n");
/** @type {(page: Page) => Promise<Buffer>} */
const chart = (page) => drawn(page).then(() => page.locator("#lanes").screenshot());

/**
 * Processor time, which other work on the machine does not add to.
 * @param {Page} page
 * @returns {Promise<number>} milliseconds since the page was opened, once it has been drawn
 */
async function timeSpent(page) {
  await drawn(page);
  const metrics = (await sessions.get(page)?.send("Performance.getMetrics"))?.metrics;
  return 1000 * Number(metrics?.find(({ name }) => name === "TaskDuration")?.value);
}

test("a violation opens at its evidence, and its message can be followed", async (context) => {
  const page = await open(context, "failover", FAILOVER, "--without", "no-resend-on-unknown");
  assert.match(await page.innerText(".problem h2"), /^no-duplicate-send broke at/);
  assert.equal(await page.locator("#rows .selected.evidence").count(), 1);

  await page.getByRole("button", { name: 'Follow "deploy to production"' }).click();
  assert.match(await rows(page), /a loses power/);
  assert.doesNotMatch(await rows(page), /run the tests/);
  assert.equal(await page.locator(".bubble.bot.followed").count(), 2);
  await drawn(page);
  await page.screenshot({ path: "timeline.png" });
  await page.emulateMedia({ colorScheme: "dark" });
  await page.keyboard.press("Escape");
  await drawn(page);
  await page.screenshot({ path: "dark.png" });

  await page.locator(".bubble", { hasText: /^run the tests/ }).click();
  assert.doesNotMatch(await rows(page), /deploy/);
  assert.equal(await page.locator(".bubble.later", { hasText: "deploy" }).count(), 3);
});

test("the lanes zoom, explain and select, and the list searches and steps", async (context) => {
  const page = await open(context, "passing", FAILOVER);
  const before = await chart(page);
  const lanes = await page.locator("#lanes").boundingBox();
  assert.ok(lanes);
  // The first event, node a's start, is at the left of the fourth lane.
  await page.mouse.move(lanes.x + 112, lanes.y + 130);
  assert.match(await page.innerText("#tip"), /a starts/);
  await page.mouse.wheel(0, -400);
  await page.mouse.move(0, 0);
  assert.notDeepEqual(await chart(page), before);
  await page.getByRole("button", { name: "Fit" }).click();
  assert.deepEqual(await chart(page), before);
  await page.mouse.click(lanes.x + 112, lanes.y + 130);
  assert.match(await page.innerText("#detail"), /a starts/);
  await page.keyboard.press("ArrowDown");
  assert.match(await page.innerText("#detail"), /a is preparing/);

  await page.fill("#search", "POLL WAITS");
  assert.equal(await rows(page), "");
  await page.check("#routine");
  assert.match(await rows(page), /^(.'s poll waits\n?)+$/);
});

test("markup in a message or a file's name stays text", async (context) => {
  const markup = "</script><img src=x onerror=alert(1)><!--";
  const step = `{ at = "2s", say = { session = "alpha", text = "${markup}" } }`;
  const scenario = `duration = "4s"\ncluster = { nodes = ["a"], sessions = { alpha = "a" } }\nstep = [${step}]`;
  const page = await open(context, "<img src=y>", scenario);
  assert.equal(await page.innerText(".bubble:not(.bot) p"), markup);
  assert.match(await page.innerText("h1"), /^<img src=y>/);
  assert.equal(await page.locator("img").count(), 0);
});

test("a run of over 50,000 events keeps the document small, and its times are measured", async (context) => {
  const busy = `
    duration = "6m"
    cluster = { nodes = ["a", "b", "c", "d"], sessions = { alpha = "a", beta = "b", gamma = "c" } }
    traffic = { messages = 240, deliveries = 40, decisions = 20, relocations = 10 }
    chaos = { every = "12s" }`;
  const page = await open(context, "busy", busy);
  const loaded = await timeSpent(page);
  await page.screenshot({ path: "busy.png" });

  /** @type {[string, string][]} */
  const actions = [
    ["show routine events", "routine.click()"],
    ["zoom", "document.getElementById('zoom-in').click()"],
    ["scroll to the end", "events.scrollTop = 1e9"],
    ["search", "search.value = 'commits'; search.oninput()"],
    ["follow", "follow(100)"],
    ["stop following", "follow(null)"],
  ];
  const times = [`open ${loaded.toFixed(0)} ms`];
  for (const [name, action] of actions) {
    const start = await timeSpent(page);
    await page.evaluate(`void (() => { ${action} })()`);
    times.push(`${name} ${((await timeSpent(page)) - start).toFixed(0)} ms`);
  }
  const count = await page.innerText("#count");
  context.diagnostic(`${count}: ${times.join(", ")}`);
  assert.ok(Number(count.split(" ")[0].replaceAll(",", "")) > 50_000, count);
  assert.ok((await page.locator("*").count()) < 2_000);
});
