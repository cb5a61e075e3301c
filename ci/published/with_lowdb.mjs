// `fill` stores one name, `use` another, and `check` wants the first.
import assert from "node:assert";
import { JSONFilePreset } from "lowdb/node";

const mode = process.argv[2];
const db = await JSONFilePreset("db.json", { names: /** @type {string[]} */ ([]) });
if (mode === "check") assert.equal(db.data.names[0], "fill");
else await db.update(({ names }) => names.push(mode));
