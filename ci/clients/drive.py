"""Acts as the user of one bot, through the control API of a model that it starts.

Usage: drive.py PINFALL COMMAND...

`COMMAND poll` must behave as the bots beside this file do. `COMMAND errors` must send to an unknown
chat, send to the private chat and poll, and print what its library raises for each.
"""

import json
import os
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

BOT = 7_000_000_001
PATIENCE_SECONDS = 60
# Ends the flags. Without `--data`, a bot would run in a copy of the whole checkout.
THEN_BOT = ["--data", "examples/bot", "--"]

T = TypeVar("T")


@contextmanager
def running(command: list[str], **options: Any) -> Iterator[subprocess.Popen[str]]:  # noqa: ANN401
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def eventually(what: str, look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if found := look():
            return found
        time.sleep(0.05)
    sys.exit(f"gave up waiting for {what}")


def check(what: str, holds: bool) -> None:
    if not holds:
        sys.exit(f"FAILED  {what}")
    print(f"  ok  {what}", flush=True)


class Telegram:
    def __init__(self, variables: dict[str, str]) -> None:
        self.url = variables["TELEGRAM_API_URL"]
        self.environment = os.environ | variables

    def control(self, route: str, body: dict[str, object]) -> dict[str, Any]:
        data = json.dumps(body).encode()
        with urllib.request.urlopen(f"{self.url}/control/{route}", data) as response:
            answer: dict[str, Any] = json.load(response)
        return answer

    def shown(self, text: str, topic: int | None = None) -> dict[str, Any]:
        def look() -> dict[str, Any] | None:
            messages = self.control("messages", {"topic": topic})["messages"]
            return next((it for it in messages if (it["from"], it["text"]) == (BOT, text)), None)

        return eventually(repr(text), look)

    def event(self, kind: str) -> dict[str, Any]:
        def look() -> dict[str, Any] | None:
            events = (entry["event"] for entry in self.control("ledger", {})["entries"])
            return next((event[kind] for event in events if kind in event), None)

        return eventually(kind, look)


@contextmanager
def model(pinfall: str) -> Iterator[Telegram]:
    command = [pinfall, "telegram", "--listen", "127.0.0.1:0"]
    with running(command, stdout=subprocess.PIPE) as server:
        assert server.stdout is not None
        lines = [server.stdout.readline().strip().partition("=") for _ in range(2)]
        timeline: list[str] = []
        threading.Thread(target=timeline.extend, args=[server.stdout], daemon=True).start()
        try:
            yield Telegram({name: value for name, _, value in lines})
        except BaseException:
            sys.stderr.writelines(timeline)
            raise


def converse(telegram: Telegram) -> None:
    said = telegram.control("say", {"text": "1 < 2 ☃"})["message"]
    check("polls and replies", telegram.shown("Heard 1 < 2 ☃")["reply_to"] == said)

    telegram.control("say", {"text": "/topic"})
    created = telegram.event("TopicCreated")
    topic = created["topic"]
    check("creates a topic", created["name"] == "Orders")
    question = telegram.shown("Ship it?", topic)["id"]
    check("pins a message in it", telegram.event("MessagePinned")["message"] == question)

    telegram.control("press", {"topic": topic, "label": "Yes"})
    check("answers a button", telegram.event("CallbackAnswered")["text"] == "Noted")
    check("edits the question", telegram.shown("Chose yes", topic)["buttons"] == [])

    for form in ["photo", "file"]:
        sent = telegram.control("say", {"text": f"a {form}", "as": form})["message"]
        ending = f"file 0 of {sent}".encode().hex()
        # The bot downloads it, uploads it again, and downloads its own copy.
        check(f"downloads and uploads a {form}", bool(telegram.shown(f"bold ffd800{ending}")))

    for lost in ["admin", "send", "all"]:
        telegram.control("fault", {"bot-rights": {"lost": lost, "for": "1m"}})
    telegram.control("heal", {})
    telegram.control("say", {"text": "/standings"})
    standings = telegram.shown("member restricted kicked administrator")
    check("reads every change to its rights", bool(standings))


def provoke(telegram: Telegram, bot: list[str]) -> None:
    flood = {"method": "sendMessage", "fault": "flood", "skip": 1, "retry-after": "7s"}
    telegram.control("fault", {"api": flood})
    telegram.control("fault", {"rival-poller": {"for": "5m"}})
    printed = subprocess.check_output(
        [*bot, "errors"], env=telegram.environment, text=True, timeout=PATIENCE_SECONDS
    )
    expected = ["chat not found", "wait 7", "terminated by other getupdates"]
    for words, line in zip(expected, printed.splitlines(), strict=True):
        check(f"raises {line}", words in line.lower())


def main(pinfall: str, *command: str) -> None:
    print(os.path.basename(command[-1]), flush=True)
    with model(pinfall) as telegram, running([*command, "poll"], env=telegram.environment):
        converse(telegram)
    with model(pinfall) as telegram:
        provoke(telegram, list(command))


if __name__ == "__main__":
    main(*sys.argv[1:])
