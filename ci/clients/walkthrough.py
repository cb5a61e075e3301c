"""Checks that the example bot still fails as docs/bots.md shows. Usage: walkthrough.py PINFALL"""

import json
import subprocess
import sys

from drive import check


def outcomes(pinfall: str, *flags: str) -> dict[str, str]:
    trial = [pinfall, "telegram", "examples/bot/crash.toml", "--json", "-"]
    bot = [sys.executable, "examples/bot/shop.py", *flags]
    ended = subprocess.run([*trial, "--", *bot], capture_output=True, text=True, check=False)
    if ended.returncode != 1:
        sys.exit(f"{ended.stderr}\nexpected the exit code 1, not {ended.returncode}")
    return {it["text"]: it["outcome"] for it in json.loads(ended.stdout)["messages"]}


def main(pinfall: str) -> None:
    print("shop.py", flush=True)
    lost = {"tea": "never-answered", "cake": "answered"}
    check("loses a message", outcomes(pinfall) == lost)
    repeated = {"tea": "answered", "cake": "answered-too-often"}
    check("one at a time, repeats a message", outcomes(pinfall, "--one-at-a-time") == repeated)


if __name__ == "__main__":
    main(sys.argv[1])
