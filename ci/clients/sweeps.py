"""Sweeps one bot, shrinks what that finds, and serves the bot at Telegram's own address.

Usage: sweeps.py PINFALL COMMAND...
"""

import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from drive import THEN_BOT, check

LOST_OR_REPEATED = ["answered-or-told", "no-duplicate-send"]
SCENARIO = "examples/bot/order.toml"
# Inside the sandbox, this name leads to the model.
OWN_ADDRESS = ["env", "TELEGRAM_API_URL=https://api.telegram.org", "TELEGRAM_BOT_TOKEN=42:made-up"]


def run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)


def main(pinfall: str, *bot: str) -> None:
    print(f"a sweep of {' '.join(bot[1:])}", flush=True)
    with tempfile.TemporaryDirectory() as out:
        # Start-up is left out, which takes seconds in some libraries.
        flags = ["--from", "500ms", "--fail-fast", "--out", out, "--json", "-"]
        swept = run(pinfall, "sweep", SCENARIO, *flags, *THEN_BOT, *bot)
        found = json.loads(swept.stdout or sys.exit(swept.stderr))["failures"][0]
        check(found["message"].splitlines()[0], found["invariant"] in LOST_OR_REPEATED)
        check(f"comes back: {found['came_back']}", found["came_back"]["times"] > 0)
        shrunk = Path(out, "shrunk.toml")
        run(pinfall, "shrink", found["file"], "--out", str(shrunk), *THEN_BOT, *bot)
        message, crash = tomllib.loads(shrunk.read_text())["step"]
        check(f"shrinks to a crash at {crash['when']}", "say" in message)
    served = run(pinfall, "telegram", SCENARIO, *THEN_BOT, *OWN_ADDRESS, *bot)
    check("is served at api.telegram.org", served.returncode == 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
