#!/usr/bin/env python3
"""Reads the timeline of `pinfall replay --engine real`, and prints throughput and failover time."""

import re
import statistics
import sys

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

    seconds = shown[-1][0] - said[0][0]
    print(next(line for line in lines if line.startswith("people:")))
    print(f"throughput: {len(shown) / seconds:.1f} replies a second, over {seconds:.1f} s")
    if gaps := failovers(timeline):
        kills = len(find(timeline, r"^(\S+) crashes$"))
        print(
            f"failover:   {len(gaps)} in {kills} kills; least {min(gaps):.1f} s, "
            f"median {statistics.median(gaps):.1f} s, most {max(gaps):.1f} s"
        )
    print(verdict)
    return 0


if __name__ == "__main__":
    sys.exit(main())
