"""Times bots in virtual time, and `crash` on SQLite. Usage: speed.py PINFALL GRAMMY_BOT"""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from drive import THEN_BOT

COMMITS = str(Path("sim/tests/programs/commits.py").resolve())


def report(pinfall: str, command: str, *words: str) -> dict[str, Any]:
    ended = subprocess.run(
        [pinfall, command, "--json", "-", *words], capture_output=True, check=True
    )
    found: dict[str, Any] = json.loads(ended.stdout)
    return found


def main(pinfall: str, grammy: str) -> None:
    for name, *bot in [
        ("aiogram", sys.executable, "examples/bot/shop.py"),
        ("python-telegram-bot", sys.executable, "ci/clients/ptb_bot.py", "poll"),
        ("grammY", "node", grammy, "poll"),
    ]:
        short, long = (
            report(pinfall, "telegram", f"examples/bot/{it}.toml", *THEN_BOT, *bot)
            for it in ["order", "hour"]
        )
        start, whole = short["wall_seconds"], long["wall_seconds"]
        pace = long["simulated_seconds"] / whole
        print(
            f"{name}: an hour in {whole:.1f} s, {pace:.0f} times real time. One message: {start:.1f} s",
            flush=True,
        )
    check = shlex.join([sys.executable, "-S", COMMITS, "check", "0"])
    for commits in ["30", "300"]:
        program = [sys.executable, COMMITS, "wal", "full", commits]
        found = report(pinfall, "crash", "--jobs", "1", "--check", check, "--", *program)
        wall, share = found["wall_seconds"], found["check_seconds"] / found["wall_seconds"]
        print(
            f"{commits} commits: {found['points']} points, {found['states']} states, {wall:.1f} s, {share:.0%} in the check",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
