// `fill` stores one document, `use` only opens the file, and `check` wants the document.
import assert from "node:assert";
import { promisify } from "node:util";

const [, , mode, version] = process.argv;
const { default: Datastore } = await import(`nedb-${version}`);
const db = new Datastore("db");
await promisify(db.loadDatabase).call(db);
if (mode === "fill") await promisify(db.insert).call(db, { name: "first" });
if (mode === "check") assert.equal(await promisify(db.count).call(db, { name: "first" }), 1);
