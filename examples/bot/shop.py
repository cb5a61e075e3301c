"""An ordinary aiogram bot that takes orders. docs/bots.md crashes it."""

import asyncio
import os
import sys

from aiogram import Bot, Dispatcher, F
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.types import Message


async def take_order(message: Message) -> None:
    await asyncio.sleep(0.3)  # Stands for a database, or a payment.
    await message.answer(f"Ordered {message.text}")


def main() -> None:
    server = TelegramAPIServer.from_base(os.environ["TELEGRAM_API_URL"])
    bot = Bot(os.environ["TELEGRAM_BOT_TOKEN"], AiohttpSession(api=server))
    dispatcher = Dispatcher()
    dispatcher.message.register(take_order, F.text)
    dispatcher.run_polling(bot, handle_as_tasks="--one-at-a-time" not in sys.argv)


if __name__ == "__main__":
    main()
