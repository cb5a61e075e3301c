"""Judges a seeded sample of cargo-mutants' mutants by the built-in scenarios alone.

A build takes far longer than the scenarios do. So the whole sample goes into one copy of the
gateway, where each mutated function picks its body by the MUTANT environment variable.
"""

import argparse
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

PARTS = ["bus", "mailbox", "registry", "decisions", "relocation"]
WORK = Path("target/mutants").resolve()
TREE = WORK / "tree"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", WORK / "target")).resolve()
LIMIT_CPU_SECONDS = 120
HUNG = "an endless loop"
REQUIRED_PERCENT = 80
SELECTOR = """
pub(crate) fn mutant() -> usize {
    static CHOSEN: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::env::var("MUTANT").unwrap().parse().unwrap());
    *CHOSEN
}
"""


@dataclass(frozen=True)
class Mutant:
    number: int
    name: str
    file: str
    body: tuple[int, int]
    span: tuple[int, int]
    replacement: str


def offsets(text: str, span: dict[str, dict[str, int]]) -> tuple[int, int]:
    lines = text.splitlines(keepends=True)
    start, end = (
        sum(map(len, lines[: at["line"] - 1])) + at["column"] - 1
        for at in (span["start"], span["end"])
    )
    return start, end


def read_mutant(number: int, listed: dict[str, Any]) -> Mutant:
    text = Path(listed["file"]).read_text()
    start, end = offsets(text, listed["function"]["span"])
    # In formatted code, the first brace that ends a line after `fn` opens the body.
    opening = re.compile(r"\bfn \w+.*?\{\n", re.DOTALL).search(text, start)
    assert opening, listed["name"]
    body = (opening.end() - 2, end)
    span = offsets(text, listed["span"])
    return Mutant(number, listed["name"], listed["file"], body, span, listed["replacement"])


def shuffled_mutants(seed: int) -> list[Mutant]:
    files = [f"--file=system/src/{part}/**" for part in PARTS]
    listing = subprocess.check_output(["cargo", "mutants", "--list", "--json", *files])
    # The few outside functions change constants, which cannot be chosen at run time.
    listed = [mutant for mutant in json.loads(listing) if mutant["function"]]
    random.Random(seed).shuffle(listed)
    return [read_mutant(number, mutant) for number, mutant in enumerate(listed, 1)]


def sync_removals(mutants: list[Mutant]) -> list[Mutant]:
    """Two more bugs, in the receipt write. Neither stands at a window, so a sweep must find them."""
    inside = next(mutant for mutant in mutants if "::write_files" in mutant.name)
    text = Path(inside.file).read_text()
    removals = []
    for number, sync in enumerate(["sync_file", "sync_dir"], len(mutants) + 1):
        call = re.compile(rf"files\.{sync}\(.*;").search(text, *inside.body)
        assert call, f"the receipt write has no {sync}"
        name = f"{inside.file}: delete {sync}"
        removals.append(replace(inside, number=number, name=name, span=call.span(), replacement=""))
    return removals


def plant(file: str, mutants: list[Mutant]) -> dict[int, list[Mutant]]:
    """Writes the file's copy, and says which mutants are to blame for an error on each line."""
    text = Path(file).read_text()
    pieces: list[tuple[str, list[Mutant]]] = []
    copied = 0
    for (start, end), group in groupby(sorted(mutants, key=lambda m: m.body), lambda m: m.body):
        assert start >= copied, f"{file} has a function inside a function"
        siblings = list(group)
        pieces.append((text[copied:start] + "{ match crate::mutant() {\n", []))
        for mutant in siblings:
            before, after = text[start : mutant.span[0]], text[mutant.span[1] : end]
            if not mutant.replacement:
                after = after.removeprefix(",")
            pieces.append((f"{mutant.number} => {before}{mutant.replacement}{after}\n", [mutant]))
        pieces.append((f"_ => {text[start:end]} }} }}\n", siblings))
        copied = end
    pieces.append((text[copied:], []))
    (TREE / file).write_text("".join(piece for piece, _ in pieces))
    blame = (guilty for piece, guilty in pieces for _ in piece.splitlines())
    return dict(enumerate(blame, 1))


def plant_all(mutants: list[Mutant], files: set[str]) -> dict[str, dict[int, list[Mutant]]]:
    return {file: plant(file, [m for m in mutants if m.file == file]) for file in files}


def cargo(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["cargo", *arguments, "--locked", "--message-format=json"]
    environment = os.environ | {"CARGO_TARGET_DIR": str(TARGET), "CARGO_INCREMENTAL": "0"}
    return subprocess.run(
        command, cwd=TREE, env=environment, stdout=subprocess.PIPE, text=True, check=False
    )


def those_that_compile(mutants: list[Mutant]) -> list[Mutant]:
    files = {mutant.file for mutant in mutants}
    while True:
        blame = plant_all(mutants, files)
        check = cargo("check", "--package=pinfall-gateway", "--lib")
        if check.returncode == 0:
            return mutants
        messages = (json.loads(line).get("message") for line in check.stdout.splitlines())
        errors = [message for message in messages if message and message["level"] == "error"]
        guilty = {
            mutant
            for error in errors
            for span in error["spans"]
            if span["is_primary"]
            for mutant in blame.get(span["file_name"], {}).get(span["line_start"], [])
        }
        if not guilty:
            sys.exit("".join(error["rendered"] for error in errors))
        mutants = [mutant for mutant in mutants if mutant not in guilty]


def build(seed: int, size: int) -> tuple[list[Mutant], list[Mutant]]:
    shutil.rmtree(TREE, ignore_errors=True)
    shutil.copytree(".", TREE, symlinks=True, ignore=shutil.ignore_patterns("target", ".git"))
    with (TREE / "system/src/lib.rs").open("a") as library:
        library.write(SELECTOR)
    # About half of all mutants do not compile.
    mutants = shuffled_mutants(seed)
    candidates, removals = mutants[: size * 3], sync_removals(mutants)
    sample = those_that_compile(candidates)[:size]
    plant_all(sample + removals, {mutant.file for mutant in candidates + removals})
    cargo("build", "--bin=pinfall").check_returncode()
    shutil.copy(TARGET / "debug/pinfall", WORK)
    return sample, removals


def limit_cpu() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (LIMIT_CPU_SECONDS, LIMIT_CPU_SECONDS))


def catch(number: int, *arguments: str) -> str | None:
    """What failed, as it would fail `cargo test`."""
    command = [str(WORK / "pinfall"), *arguments, "--json", "-"]
    environment = os.environ | {"MUTANT": str(number)}
    run = subprocess.run(
        command, cwd=WORK, env=environment, capture_output=True, preexec_fn=limit_cpu, check=False
    )
    if run.returncode < 0:
        return HUNG if run.returncode == -signal.SIGKILL else "a crash"
    report = json.loads(run.stdout)
    if report["verdict"] == "pass":
        return None
    broken = sorted({failure["invariant"] for failure in report["failures"]})
    return ", ".join(broken) or "a step that never fired"


def judge(mutant: Mutant) -> str | None:
    part = Path(mutant.file).parts[2]
    # Cheapest first. Each is a subset of the last.
    attempts = [[name, "--seed=0"] for name in ("pin-window", "prompt", part)] + [["--seed=0"], []]
    for scenarios in attempts:
        failed = catch(mutant.number, "run", *scenarios)
        # With one seed, a step may well not fire.
        if failed and not (scenarios and failed.startswith("a step")):
            return failed
    # A change to a guard's own switch shows only once that guard is off.
    return "`pinfall guards`" if catch(mutant.number, "guards", "--strict", "--for=30s") else None


def tell(mutant: Mutant, failed: str | None) -> bool:
    outcome = f"caught by {failed}" if failed else "SURVIVED"
    print(f"{mutant.number:4} {mutant.name}\n       {outcome}", flush=True)
    return failed is not None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--sample", type=int, default=60)
    parser.add_argument("--list", action="store_true", help="only print the sample")
    arguments = parser.parse_args()
    sample, removals = build(arguments.seed, arguments.sample)
    if arguments.list:
        print(*(mutant.name for mutant in sample), sep="\n")
        return 0
    if failed := catch(0, "run"):
        sys.exit(f"every mutant would look caught: with none, the scenarios fail by {failed}")
    sweep = ["sweep", "sweeps/message", "--from=2s"]
    swept = [tell(removal, catch(removal.number, *sweep)) for removal in removals]
    caught = sum(tell(mutant, judge(mutant)) for mutant in sample)
    print(f"caught {caught} of {len(sample)}")
    return 0 if all(swept) and caught * 100 >= len(sample) * REQUIRED_PERCENT else 1


if __name__ == "__main__":
    sys.exit(main())
