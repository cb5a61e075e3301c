"""The bot that drive.py expects, written with aiogram."""

import asyncio
import html
import os
import sys

from aiogram import Bot, Dispatcher, F, exceptions, types
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.filters import Command

FORUM = -1_002_000_000_001
USER = 5_000_000_001

standings: list[str] = []


async def on_text(message: types.Message) -> None:
    await message.reply(f"<b>Heard</b> {html.escape(message.text or '')}", parse_mode="HTML")


async def on_file(message: types.Message, bot: Bot) -> None:
    await bot.send_chat_action(message.chat.id, "typing")
    data = await bot.download(message.document or (message.photo or [])[-1])
    assert data
    bold = [types.MessageEntity(type="bold", offset=0, length=4)]
    upload = types.BufferedInputFile(data.read(), "copy")
    sent = await message.answer_document(upload, caption="Back", caption_entities=bold)
    assert sent.document and sent.caption_entities
    copy = await bot.download(sent.document)
    assert copy
    await message.answer(f"{sent.caption_entities[0].type} {copy.read().hex()}", entities=bold)


async def on_topic(_: types.Message, bot: Bot) -> None:
    topic = await bot.create_forum_topic(FORUM, "Orders")
    row = [
        types.InlineKeyboardButton(text="Yes", callback_data="yes"),
        types.InlineKeyboardButton(text="Help", url="https://example.invalid/help"),
    ]
    question = await bot.send_message(
        FORUM,
        "Ship it?",
        message_thread_id=topic.message_thread_id,
        reply_markup=types.InlineKeyboardMarkup(inline_keyboard=[row]),
    )
    await question.pin()


async def on_press(press: types.CallbackQuery) -> None:
    await press.answer("Noted")
    assert isinstance(press.message, types.Message)
    await press.message.edit_text(f"Chose {press.data}")


async def on_standing(change: types.ChatMemberUpdated) -> None:
    standings.append(change.new_chat_member.status)


async def on_standings(message: types.Message) -> None:
    await message.answer(" ".join(dict.fromkeys(standings)))


async def poll(bot: Bot) -> None:
    dispatcher = Dispatcher()
    dispatcher.message.register(on_topic, Command("topic"))
    dispatcher.message.register(on_standings, Command("standings"))
    dispatcher.message.register(on_text, F.text)
    dispatcher.message.register(on_file, F.document | F.photo)
    dispatcher.callback_query.register(on_press)
    dispatcher.my_chat_member.register(on_standing)
    await bot.set_my_commands([types.BotCommand(command="topic", description="Opens a topic")])
    await dispatcher.start_polling(bot, handle_as_tasks=False)


async def errors(bot: Bot) -> None:
    try:
        await bot.send_message(1, "to nobody")
    except exceptions.TelegramBadRequest as error:
        print(f"TelegramBadRequest: {error.message}")
    try:
        await bot.send_message(USER, "too fast")
    except exceptions.TelegramRetryAfter as error:
        print(f"TelegramRetryAfter: wait {error.retry_after}")
    try:
        await bot.get_updates(timeout=30)
    except exceptions.TelegramConflictError as error:
        print(f"TelegramConflictError: {error.message}")


async def main(mode: str) -> None:
    server = TelegramAPIServer.from_base(os.environ["TELEGRAM_API_URL"])
    async with Bot(os.environ["TELEGRAM_BOT_TOKEN"], AiohttpSession(api=server)) as bot:
        await {"poll": poll, "errors": errors}[mode](bot)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
