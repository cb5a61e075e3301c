// A bot that knows only Telegram's own address, and a token of its own. It logs each message before it answers.
import { appendFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

/**
 * @param {string} method
 * @param {Record<string, string>} fields
 */
async function call(method, fields) {
  const url = `https://api.telegram.org/bot42:made-up/${method}`;
  return JSON.parse(await (await fetch(url, { method: "POST", body: new URLSearchParams(fields) })).text()).result;
}

// It has only the sandbox's word that the name leads to the model.
if (process.cwd() !== "/dev/shm/pinfall/work") throw new Error("this runs only under pinfall");
for (let offset = 0; ; ) {
  try {
    for (const { update_id, message } of await call("getUpdates", { offset: `${offset}`, timeout: "30" })) {
      appendFileSync("log", message.text);
      await call("sendMessage", { chat_id: message.chat.id, text: `Heard ${message.text}` });
      offset = update_id + 1;
    }
  } catch (error) {
    console.log(`${error}`);
    await setTimeout(2000);
  }
}
