"""Measures the processor time to the first catch of each hard bug, by blind chaos and by `explore`.

Both start from nothing but one scenario that generates its steps. A trial that catches nothing ends
at the limit, and counts as the limit. So a ratio is at least what it says if only blind chaos missed.
"""

import argparse
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from plant import Bug, build, environment

SEARCHES = ["blind", "explore"]
# Far from the seeds by which the bugs were chosen.
FIRST_SEED = 1_000_000
SEEDS_APART = 100_000
KV_CHAOS = str(Path("examples/kv/scenarios/chaos.toml").resolve())


@dataclass(frozen=True)
class HardBug:
    name: str
    half: str
    guard: str | None
    change: Bug | None


@dataclass(frozen=True)
class Trial:
    bug: str
    search: str
    number: int
    seconds: float
    caught_by: str | None


def read_bugs() -> list[HardBug]:
    listed = tomllib.loads(Path(__file__).with_name("hard-bugs.toml").read_text())["bug"]
    bugs = []
    for number, bug in enumerate(listed, 1):
        change = None
        if "file" in bug:
            text = Path(bug["file"]).read_text()
            if text.count(bug["old"]) != 1:
                sys.exit(f"{bug['name']}: its `old` is not in {bug['file']} exactly once")
            start = text.index(bug["old"])
            span = (start, start + len(bug["old"]))
            change = Bug(number, bug["name"], bug["file"], span, bug["new"])
        bugs.append(HardBug(bug["name"], bug["half"], bug.get("guard"), change))
    return bugs


def processor_seconds(process: int) -> float:
    """Its own, and its workers'."""
    try:
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        lists = Path(f"/proc/{process}/task").glob("*/children")
        children = [int(child) for listed in lists for child in listed.read_text().split()]
    except OSError:
        return 0
    own = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(processor_seconds, children))


def measure(programs: Path, bug: HardBug, search: str, number: int, limit: float) -> Trial:
    is_kv = bug.change is not None and bug.change.file.startswith("examples/kv")
    program, start = ("examples/kv-sim", KV_CHAOS) if is_kv else ("pinfall", "everything")
    seed = FIRST_SEED + number * SEEDS_APART
    how = {
        "blind": ["run", start, f"--seeds={seed}..{seed + SEEDS_APART}"],
        "explore": ["explore", start, f"--seed={seed}", "--for=1d"],
    }
    command = [str(programs / program), *how[search], "--jobs=1"]
    command += [f"--without={bug.guard}"] if bug.guard else []
    planted = environment(bug.change.number if bug.change else 0)
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command,
            bufsize=0,
            cwd=folder,
            env=planted,
            stderr=subprocess.PIPE,
            process_group=0,
        ) as running,
    ):
        assert running.stderr
        try:
            while processor_seconds(running.pid) < limit:
                if select.select([running.stderr], [], [], 0.5)[0]:
                    line = running.stderr.readline().decode()
                    if not line.startswith("found: "):
                        sys.exit(f"{bug.name}: {line or 'the search ended'}")
                    seconds = processor_seconds(running.pid)
                    # What fails without the bug too is no catch.
                    control = [command[0], "replay", line.split()[-1]]
                    sound = subprocess.run(
                        control, cwd=folder, env=environment(0), capture_output=True, check=False
                    )
                    if sound.returncode == 0:
                        return Trial(bug.name, search, number, seconds, line.split()[1])
        finally:
            os.killpg(running.pid, signal.SIGKILL)
    return Trial(bug.name, search, number, limit, None)


def summarise(bugs: list[HardBug], trials: list[Trial]) -> None:
    print(f"| Bug | {' | '.join(f'{search}: s, caught' for search in SEARCHES)} | Ratio |")
    print("|---|---|---|---|")
    ratios = []
    for bug in bugs:
        sides = [[it for it in trials if (it.bug, it.search) == (bug.name, s)] for s in SEARCHES]
        if not all(sides):
            continue
        blind, explore = (median(it.seconds for it in side) for side in sides)
        ratios.append(blind / max(explore, 0.01))
        cells = [
            f"{seconds:.1f}, {sum(it.caught_by is not None for it in side)} of {len(side)}"
            for seconds, side in zip((blind, explore), sides, strict=True)
        ]
        print(f"| `{bug.name}` | {' | '.join(cells)} | {ratios[-1]:.1f} |")
    if ratios:
        print(f"\nmedian ratio: {median(ratios):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--limit", type=float, default=120, help="processor seconds for a trial")
    parser.add_argument("--only", choices=SEARCHES)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--log", type=Path, help="keeps each trial, and skips those that it has")
    parser.add_argument("--programs", type=Path, help="where an earlier build left them")
    arguments = parser.parse_args()
    everything = read_bugs()
    changes = [bug.change for bug in everything if bug.change]
    programs = arguments.programs or build(changes, "--bin=pinfall", "--example=kv-sim")
    bugs = [bug for bug in everything if bug.half == arguments.half]
    log = arguments.log
    lines = log.read_text().splitlines() if log and log.exists() else []
    trials = [Trial(**json.loads(line)) for line in lines]
    done = {(it.bug, it.search, it.number) for it in trials}

    def make(bug: HardBug, search: str, number: int) -> None:
        trials.append(trial := measure(programs.resolve(), bug, search, number, arguments.limit))
        print(trial, file=sys.stderr, flush=True)
        if log:
            with log.open("a") as kept:
                kept.write(json.dumps(asdict(trial)) + "\n")

    with ThreadPoolExecutor(arguments.jobs) as pool:
        for made in [
            pool.submit(make, bug, search, number)
            for number in range(arguments.trials)
            for bug in bugs
            for search in SEARCHES
            if arguments.only in (None, search) and (bug.name, search, number) not in done
        ]:
            made.result()
    summarise(bugs, trials)


if __name__ == "__main__":
    main()
