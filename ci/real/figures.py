#!/usr/bin/env python3
"""Reads the timeline of `pinfall replay --engine real`, and prints throughput and failover time.

It also follows every message to its end, apart from the judge, and fails if one ran twice or was
neither answered nor reported.
"""

import re
import statistics
import sys
from collections import Counter

Timeline = list[tuple[float, str]]


def find(timeline: Timeline, pattern: str) -> Timeline:
    """When each match happened, and its first group."""
    return [(at, found) for at, text in timeline for found in re.findall(pattern, text)]


def failovers(timeline: Timeline) -> list[float]:
    """From each leader's death until a node next takes the lease."""
    leader, died, gaps = "", None, []
    for at, text in timeline:
        if elected := re.search(r"(\S+) leads, in epoch", text):
            if died is not None:
                gaps.append(at - died)
            leader, died = elected[1], None
        elif text == f"{leader} crashes" and died is None:
            died = at
    return gaps


def main() -> int:
    lines = sys.stdin.read().splitlines()
    matches = (re.match(r" *(\d+\.\d{3})   (.*)", line) for line in lines)
    timeline = [(float(match[1]), match[2]) for match in matches if match]
    verdict = lines[-1] if lines else "no timeline"
    said = find(timeline, r"^Telegram queues update \d+: user \d+ (says)")
    shown = find(timeline, r'^topic \d+ shows message \d+ from \S+: "(reply \d+)')
    if not verdict.startswith("pass:") or not shown:
        print("\n".join(lines[-30:]))
        return 1

    def deliveries(pattern: str) -> list[str]:
        return [delivery for _, delivery in find(timeline, pattern)]

    runs = Counter(deliveries(r"agent on delivery …(\w+)"))
    twice = sum(count > 1 for count in runs.values())
    sent = set(deliveries(r"reply \d+ for delivery …(\w+) is sent"))
    turns = set(deliveries(r"turn for delivery …(\w+) is unknown"))
    sends = set(deliveries(r"reply \d+ for delivery …(\w+) is unknown"))
    lost = len(said) - len(sent | turns | sends)
    seconds = shown[-1][0] - said[0][0]

    print(f"messages:   {len(said)}, of which {twice} ran twice and {lost} were lost")
    print(f"answered:   {len(sent)}")
    print(f"reported:   {len(turns)} unknown turns, {len(sends)} unknown sends")
    print(f"throughput: {len(shown) / seconds:.1f} replies a second, over {seconds:.1f} s")
    if gaps := failovers(timeline):
        kills = len(find(timeline, r"^(\S+) crashes$"))
        print(
            f"failover:   {len(gaps)} in {kills} kills; least {min(gaps):.1f} s, "
            f"median {statistics.median(gaps):.1f} s, most {max(gaps):.1f} s"
        )
    print(verdict)
    return 1 if twice or lost else 0


if __name__ == "__main__":
    sys.exit(main())
