"""Measures the processor time to the first catch of each hard bug, by blind chaos and by `explore`.

Both start from nothing but one scenario that generates its steps. `explore` goes first, and has the
limit. If it catches the bug, blind chaos has ten times as long as that took, up to the limit, but at
least five times. So a ratio is a lower bound where blind chaos misses. If `explore` misses, blind
chaos has the limit too, and the trial's ratio counts as zero.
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

GOAL = 10
REQUIRED = 5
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
    """The seconds to each search's catch, if it made one."""

    bug: str
    number: int
    explore: float | None
    blind: float | None
    blind_limit: float

    def ratio(self) -> float:
        if self.explore is None:
            return 0
        return min(GOAL, (self.blind or self.blind_limit) / max(self.explore, 0.01))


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


def measure(programs: Path, bug: HardBug, search: str, number: int, limit: float) -> float | None:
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
                        return seconds
        finally:
            os.killpg(running.pid, signal.SIGKILL)
    return None


def compare(programs: Path, bug: HardBug, number: int, limit: float) -> Trial:
    explore = measure(programs, bug, "explore", number, limit)
    if explore is not None:
        limit = max(REQUIRED * explore, min(GOAL * explore, limit))
    return Trial(bug.name, number, explore, measure(programs, bug, "blind", number, limit), limit)


def summarise(bugs: list[HardBug], trials: list[Trial]) -> None:
    def cell(times: list[float | None]) -> str:
        return ", ".join("miss" if it is None else f"{it:.1f}" for it in times)

    print("| Bug | `explore` | Blind | Ratio |\n|---|---|---|---|")
    ratios = []
    for bug in bugs:
        if own := sorted((it for it in trials if it.bug == bug.name), key=lambda it: it.number):
            ratios.append(median(it.ratio() for it in own))
            explore, blind = cell([it.explore for it in own]), cell([it.blind for it in own])
            print(f"| `{bug.name}` | {explore} | {blind} | {ratios[-1]:.1f} |")
    if ratios:
        print(f"\nmedian ratio: {median(ratios):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--limit", type=float, default=120, help="processor seconds of `explore`")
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
    done = {(it.bug, it.number) for it in trials}

    def make(bug: HardBug, number: int) -> None:
        trials.append(trial := compare(programs.resolve(), bug, number, arguments.limit))
        print(trial, file=sys.stderr, flush=True)
        if log:
            with log.open("a") as kept:
                kept.write(json.dumps(asdict(trial)) + "\n")

    with ThreadPoolExecutor(arguments.jobs) as pool:
        for made in [
            pool.submit(make, bug, number)
            for number in range(arguments.trials)
            for bug in bugs
            if (bug.name, number) not in done
        ]:
            made.result()
    summarise(bugs, trials)


if __name__ == "__main__":
    main()
