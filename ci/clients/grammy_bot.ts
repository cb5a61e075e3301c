// The bot that drive.py expects, written with grammY.

import { Bot, GrammyError, InlineKeyboard, InputFile } from "grammy";

const FORUM = -1_002_000_000_001;
const USER = 5_000_000_001;

// Without an address, grammY would call the real Telegram.
function required(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set`);
  return value;
}

// grammY finds a file's path, and leaves the download to its user.
async function download(bot: Bot, id: string): Promise<Buffer> {
  const { file_path } = await bot.api.getFile(id);
  const response = await fetch(`${required("TELEGRAM_API_URL")}/file/bot${bot.token}/${file_path}`);
  return Buffer.from(await response.arrayBuffer());
}

async function poll(bot: Bot): Promise<void> {
  const standings = new Set<string>();
  bot.command("topic", async (context) => {
    const topic = await context.api.createForumTopic(FORUM, "Orders");
    const buttons = new InlineKeyboard().text("Yes", "yes").url("Help", "https://example.invalid/help");
    const question = await context.api.sendMessage(FORUM, "Ship it?", {
      message_thread_id: topic.message_thread_id,
      reply_markup: buttons,
    });
    await context.api.pinChatMessage(FORUM, question.message_id);
  });
  bot.command("standings", (context) => context.reply([...standings].join(" ")));
  bot.on("message:text", (context) =>
    context.reply(`<b>Heard</b> ${context.message.text.replaceAll("<", "&lt;")}`, {
      parse_mode: "HTML",
      reply_parameters: { message_id: context.message.message_id },
    }),
  );
  bot.on("message:file", async (context) => {
    await context.replyWithChatAction("typing");
    const upload = new InputFile(await download(bot, (await context.getFile()).file_id), "copy");
    const bold = [{ type: "bold" as const, offset: 0, length: 4 }];
    const sent = await context.replyWithDocument(upload, { caption: "Back", caption_entities: bold });
    const copy = await download(bot, sent.document.file_id);
    await context.reply(`${sent.caption_entities?.[0]?.type} ${copy.toString("hex")}`, { entities: bold });
  });
  bot.on("callback_query:data", async (context) => {
    await context.answerCallbackQuery("Noted");
    await context.editMessageText(`Chose ${context.callbackQuery.data}`);
  });
  bot.on("my_chat_member", (context) => standings.add(context.myChatMember.new_chat_member.status));
  await bot.api.setMyCommands([{ command: "topic", description: "Opens a topic" }]);
  await bot.start();
}

async function refusal(status: number, call: Promise<unknown>): Promise<GrammyError> {
  const outcome = await call.catch((error: unknown) => error);
  if (outcome instanceof GrammyError && outcome.error_code === status) return outcome;
  throw new Error(`expected a GrammyError with status ${status}`, { cause: outcome });
}

async function errors({ api }: Bot): Promise<void> {
  const bad = await refusal(400, api.sendMessage(1, "to nobody"));
  console.log(`GrammyError 400: ${bad.description}`);
  const flood = await refusal(429, api.sendMessage(USER, "too fast"));
  console.log(`GrammyError 429: wait ${flood.parameters.retry_after}`);
  const conflict = await refusal(409, api.getUpdates({ timeout: 30 }));
  console.log(`GrammyError 409: ${conflict.description}`);
}

const client = { apiRoot: required("TELEGRAM_API_URL") };
await (process.argv[2] === "poll" ? poll : errors)(new Bot(required("TELEGRAM_BOT_TOKEN"), { client }));
