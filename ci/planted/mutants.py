"""Counts how many of a seeded sample of cargo-mutants' mutants the invariants catch.

No `expect` counts. A mutant that changes no run's digest cannot be caught, and is passed over. So is
one that only decides whether a window, a recovery branch or a log line is announced.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from plant import Bug, build, environment, those_that_compile

PARTS = ["bus", "mailbox", "registry", "decisions", "relocation"]
REQUIRED_PERCENT = 80
UNCHANGED = "changes no run"
ONLY_A_LABEL = "changes only a label"
LABEL = r"^ *(?:[\w.()\s]*\.(?:window|recovered)|tracing::\w+!)\([^;]*;\n"
# A label, or an `if` that holds nothing else.
LABELLING = re.compile(rf"^ *if [^{{;]*\{{\n(?:{LABEL})+ *\}}\n|{LABEL}", re.MULTILINE)


def read_mutant(number: int, listed: dict[str, Any]) -> Bug:
    text = Path(listed["file"]).read_text()
    lines = text.splitlines(keepends=True)
    start, end = (
        sum(map(len, lines[: at["line"] - 1])) + at["column"] - 1
        for at in (listed["span"]["start"], listed["span"]["end"])
    )
    if not listed["replacement"] and text[end] == ",":
        end += 1
    return Bug(number, listed["name"], listed["file"], (start, end), listed["replacement"])


def shuffled_mutants(seed: int) -> list[Bug]:
    files = [f"--file=system/src/{part}/**" for part in PARTS]
    listing = subprocess.check_output(["cargo", "mutants", "--list", "--json", *files])
    # The few outside functions change constants, which cannot be chosen at run time.
    listed = [mutant for mutant in json.loads(listing) if mutant["function"]]
    random.Random(seed).shuffle(listed)
    return [read_mutant(number, mutant) for number, mutant in enumerate(listed, 1)]


def sync_removals(mutants: list[Bug]) -> list[Bug]:
    """Two more bugs, in the receipt write. Neither stands at a window, so a sweep must find them."""
    inside = next(mutant for mutant in mutants if "::write_files" in mutant.name)
    text = Path(inside.file).read_text()
    removals = []
    for number, sync in enumerate(["sync_file", "sync_dir"], len(mutants) + 1):
        call = re.compile(rf"files\.{sync}\(.*;").search(text, text.index("fn write_files"))
        assert call, f"the receipt write has no {sync}"
        name = f"{inside.file}: delete {sync}"
        removals.append(replace(inside, number=number, name=name, span=call.span(), replacement=""))
    return removals


def changes_only_a_label(mutant: Bug) -> bool:
    start, end = mutant.span
    labels = LABELLING.finditer(Path(mutant.file).read_text())
    return any(label.start() < start and end < label.end() for label in labels)


def attempt(program: Path, number: int, arguments: list[str]) -> tuple[str, str]:
    """What broke, if anything did, and the digest."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(program), *arguments, "--jobs=1", "--fail-fast", "--json=-"]
        done = subprocess.run(
            command, cwd=folder, env=environment(number), capture_output=True, check=False
        )
    report = json.loads(done.stdout)
    broken = {failure["invariant"] for failure in report["failures"]}
    return ", ".join(sorted(broken)), report["digest"]


def tell(bug: Bug, outcome: str) -> None:
    print(f"{bug.number:4} {bug.name}\n       {outcome}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--sample", type=int, default=60)
    parser.add_argument("--runs", type=int, default=1000, help="of `explore`, for each mutant")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    mutants = shuffled_mutants(arguments.seed)
    # About half of all mutants do not compile.
    candidates = those_that_compile(mutants[: arguments.sample * 3])
    removals = sync_removals(mutants)
    program = build(candidates + removals, "--bin=pinfall") / "pinfall"

    # Cheapest first.
    searches = [
        ["run", "everything", "--seeds=2", "--no-expect"],
        ["run", "--seed=0", "--no-expect"],
        ["sweep", "sweeps", "--distinct"],
        ["explore", "everything", "--seed=0", f"--runs={arguments.runs}"],
    ]
    sound = [attempt(program, 0, search) for search in searches]
    if broken := "".join(broken for broken, _ in sound):
        sys.exit(f"every mutant would look caught: with none, {broken} breaks")

    def judge(mutant: Bug) -> str:
        if changes_only_a_label(mutant):
            return ONLY_A_LABEL
        outcomes = []
        for search in searches:
            outcomes.append(attempt(program, mutant.number, search))
            if outcomes[-1][0]:
                return f"caught by {outcomes[-1][0]}, in `{search[0]}`"
        return UNCHANGED if outcomes == sound else "SURVIVED"

    swept = [attempt(program, bug.number, ["sweep", "sweeps/message"])[0] for bug in removals]
    for bug, broken in zip(removals, swept, strict=True):
        tell(bug, f"caught by {broken}" if broken else "SURVIVED")
    caught: list[bool] = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for mutant, outcome in zip(candidates, pool.map(judge, candidates), strict=True):
            tell(mutant, outcome)
            if outcome not in (UNCHANGED, ONLY_A_LABEL):
                caught.append(outcome.startswith("caught"))
            if len(caught) == arguments.sample:
                pool.shutdown(cancel_futures=True)
                break
    print(f"caught {sum(caught)} of {len(caught)}")
    return 0 if all(swept) and sum(caught) * 100 >= len(caught) * REQUIRED_PERCENT else 1


if __name__ == "__main__":
    sys.exit(main())
