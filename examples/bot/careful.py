"""A bot that stores each order before it confirms it, and so passes a sweep. It needs no library.

With `--charge-apart` it charges in a transaction of its own, and can charge twice.
With `--check` it is no bot: it fails if an order was charged twice.
"""

import json
import os
import sqlite3
import sys
import time
import urllib.request
from typing import Any

db = sqlite3.connect("shop.db")
db.executescript("""
    PRAGMA journal_mode = wal;
    BEGIN;
    CREATE TABLE IF NOT EXISTS orders (chat, message, item, state, PRIMARY KEY (chat, message));
    CREATE TABLE IF NOT EXISTS charges (chat, message);
    COMMIT;
""")


def call(method: str, **fields: object) -> Any:  # noqa: ANN401
    url = f"{os.environ['TELEGRAM_API_URL']}/bot{os.environ['TELEGRAM_BOT_TOKEN']}/{method}"
    body, kind = json.dumps(fields).encode(), {"Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(url, body, kind), timeout=60) as answer:
        return json.load(answer)["result"]


def advance(state: str, chat: int, message: int) -> None:
    with db:
        db.execute(
            "UPDATE orders SET state = ? WHERE chat = ? AND message = ?", (state, chat, message)
        )


def serve(chat: int, message: int, item: str, state: str) -> None:
    if state == "new":
        db.execute("INSERT INTO charges VALUES (?, ?)", (chat, message))
        if "--charge-apart" in sys.argv:
            db.commit()
        advance("charged", chat, message)
    # Telegram cannot be asked whether an earlier send arrived.
    mark = "" if state == "new" else "[possible repeat]\n"
    call("sendMessage", chat_id=chat, text=f"{mark}Ordered {item}", reply_to_message_id=message)
    advance("answered", chat, message)


def poll(offset: int) -> int:
    for update in call("getUpdates", offset=offset, timeout=30):
        if message := update.get("message"):
            order = message["chat"]["id"], message["message_id"], message.get("text")
            with db:
                db.execute("INSERT OR IGNORE INTO orders VALUES (?, ?, ?, 'new')", order)
        offset = update["update_id"] + 1
    return offset


def main() -> None:
    offset = 0
    while True:
        try:
            for order in db.execute("SELECT * FROM orders WHERE state != 'answered'").fetchall():
                serve(*order)
            offset = poll(offset)
        except (OSError, ValueError):
            time.sleep(3)


if "--check" in sys.argv:
    twice = db.execute("SELECT message FROM charges GROUP BY chat, message HAVING count(*) > 1")
    sys.exit(next((f"message {message} was charged twice" for (message,) in twice), 0))
main()
