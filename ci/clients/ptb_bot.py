"""The bot that drive.py expects, written with python-telegram-bot."""

import asyncio
import html
import os
import sys
from datetime import timedelta

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity, Update, ext
from telegram.error import BadRequest, Conflict, RetryAfter

FORUM = -1_002_000_000_001
USER = 5_000_000_001

standings: list[str] = []


async def on_text(update: Update, _: object) -> None:
    assert update.message and update.message.text
    heard = html.escape(update.message.text)
    await update.message.reply_html(f"<b>Heard</b> {heard}", do_quote=True)


async def on_file(update: Update, _: object) -> None:
    assert update.message
    given = update.message.document or update.message.photo[-1]
    await update.message.reply_chat_action("typing")
    data = await (await given.get_file()).download_as_bytearray()
    bold = [MessageEntity("bold", 0, 4)]
    sent = await update.message.reply_document(bytes(data), "Back", caption_entities=bold)
    assert sent.document
    copy = await (await sent.document.get_file()).download_as_bytearray()
    await update.message.reply_text(f"{sent.caption_entities[0].type} {copy.hex()}", entities=bold)


async def on_topic(update: Update, _: object) -> None:
    topic = await update.get_bot().create_forum_topic(FORUM, "Orders")
    row = [
        InlineKeyboardButton("Yes", callback_data="yes"),
        InlineKeyboardButton("Help", url="https://example.invalid/help"),
    ]
    question = await update.get_bot().send_message(
        FORUM,
        "Ship it?",
        message_thread_id=topic.message_thread_id,
        reply_markup=InlineKeyboardMarkup([row]),
    )
    await question.pin()


async def on_press(update: Update, _: object) -> None:
    assert update.callback_query
    await update.callback_query.answer("Noted")
    await update.callback_query.edit_message_text(f"Chose {update.callback_query.data}")


async def on_standing(update: Update, _: object) -> None:
    assert update.my_chat_member
    standings.append(update.my_chat_member.new_chat_member.status)


async def on_standings(update: Update, _: object) -> None:
    assert update.message
    await update.message.reply_text(" ".join(dict.fromkeys(standings)))


def poll(token: str, url: str) -> None:
    builder = ext.ApplicationBuilder().token(token).base_url(url)
    builder.base_file_url(url.removesuffix("/bot") + "/file/bot")
    builder.post_init(lambda it: it.bot.set_my_commands([("topic", "Opens a topic")]))
    application = builder.build()
    application.add_handler(ext.CommandHandler("topic", on_topic))
    application.add_handler(ext.CommandHandler("standings", on_standings))
    application.add_handler(ext.MessageHandler(ext.filters.TEXT, on_text))
    application.add_handler(ext.MessageHandler(ext.filters.ATTACHMENT, on_file))
    application.add_handler(ext.CallbackQueryHandler(on_press))
    application.add_handler(ext.ChatMemberHandler(on_standing))
    application.run_polling()


async def errors(token: str, url: str) -> None:
    async with Bot(token, base_url=url) as bot:
        try:
            await bot.send_message(1, "to nobody")
        except BadRequest as error:
            print(f"BadRequest: {error.message}")
        try:
            await bot.send_message(USER, "too fast")
        except RetryAfter as error:
            assert isinstance(error.retry_after, timedelta)
            print(f"RetryAfter: wait {error.retry_after.seconds}")
        try:
            await bot.get_updates(timeout=30)
        except Conflict as error:
            print(f"Conflict: {error.message}")


def main(mode: str) -> None:
    os.environ["PTB_TIMEDELTA"] = "1"
    token, url = os.environ["TELEGRAM_BOT_TOKEN"], os.environ["TELEGRAM_API_URL"] + "/bot"
    if mode == "poll":
        poll(token, url)
    else:
        asyncio.run(errors(token, url))


if __name__ == "__main__":
    main(sys.argv[1])
