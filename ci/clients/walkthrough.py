"""Checks that the example bot still fares as docs/bots.md says. Usage: walkthrough.py PINFALL"""

import json
import subprocess
import sys

from drive import THEN_BOT, check

CASES = [
    ("crash-before", [], "never-answered"),
    ("crash-after", [], "answered"),
    ("crash-before", ["--one-at-a-time"], "answered"),
    ("crash-after", ["--one-at-a-time"], "answered-too-often"),
]


def main(pinfall: str) -> None:
    print("shop.py", flush=True)
    for scenario, flags, outcome in CASES:
        trial = [pinfall, "telegram", f"examples/bot/{scenario}.toml", "--json", "-"]
        bot = [sys.executable, "examples/bot/shop.py", *flags]
        ended = subprocess.run(
            [*trial, *THEN_BOT, *bot], capture_output=True, text=True, check=False
        )
        if ended.returncode != (0 if outcome == "answered" else 1):
            sys.exit(f"{ended.stderr}\nunexpected exit code {ended.returncode}")
        (message,) = json.loads(ended.stdout)["messages"]
        check(f"{' '.join([scenario, *flags])}: {outcome}", message["outcome"] == outcome)


if __name__ == "__main__":
    main(sys.argv[1])
