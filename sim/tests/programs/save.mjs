// As save.py. These calls are made on other threads than the main one.
import { open, rename } from "node:fs/promises";
import process from "node:process";

const care = process.argv[2];
const file = await open(care === "in-place" ? "db" : "db.tmp", "w");
await file.write("new");
if (care !== "no-sync") await file.sync();
await file.close();
if (care !== "in-place") await rename("db.tmp", "db");
if (care !== "no-folder-sync") {
  const folder = await open(".");
  await folder.sync();
  await folder.close();
}
console.log("saved");
