"""Builds one program that holds many bugs.

A build takes far longer than a search does. So each changed function keeps its own body beside the
wrong ones, and picks among them by the PLANTED environment variable. Zero picks no bug.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

WORK = Path("target/planted").resolve()
TREE = WORK / "tree"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", WORK / "target")).resolve()
LIBRARIES = ["system/src/lib.rs", "examples/kv/src/lib.rs"]
SELECTOR = """
pub(crate) fn planted() -> usize {
    static CHOSEN: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::env::var("PLANTED").unwrap().parse().unwrap());
    *CHOSEN
}
"""
# In formatted code, the first brace that ends a line after `fn` opens the body.
FUNCTION = re.compile(r"^( *)(?:[\w():]+ )*fn \w+(?:[^;]|;(?!\n))*?\{\n", re.MULTILINE)


@dataclass(frozen=True)
class Bug:
    """`replacement` takes the place of the characters in `span`, which lie within one function."""

    number: int
    name: str
    file: str
    span: tuple[int, int]
    replacement: str


def bodies(text: str) -> list[tuple[int, int]]:
    def body(opening: re.Match[str]) -> tuple[int, int]:
        closing = f"\n{opening[1]}}}"
        return opening.end() - 2, text.index(closing, opening.end() - 1) + len(closing)

    return [body(opening) for opening in FUNCTION.finditer(text)]


def plant(file: str, bugs: list[Bug]) -> dict[int, list[Bug]]:
    """Writes the file's copy, and says which bugs are to blame for an error on each line."""
    text = Path(file).read_text()
    functions = bodies(text)

    def home(bug: Bug) -> tuple[int, int]:
        around = (it for it in functions if it[0] <= bug.span[0] and bug.span[1] <= it[1])
        return next(around, None) or sys.exit(f"{bug.name} is not inside a function")

    pieces: list[tuple[str, list[Bug]]] = []
    copied = 0
    for (start, end), group in groupby(sorted(bugs, key=home), home):
        siblings = list(group)
        pieces.append((text[copied:start] + "{ match crate::planted() {\n", []))
        for bug in siblings:
            before, after = text[start : bug.span[0]], text[bug.span[1] : end]
            pieces.append((f"{bug.number} => {before}{bug.replacement}{after}\n", [bug]))
        pieces.append((f"_ => {text[start:end]} }} }}\n", siblings))
        copied = end
    pieces.append((text[copied:], []))
    (TREE / file).write_text("".join(piece for piece, _ in pieces))
    blame = (guilty for piece, guilty in pieces for _ in piece.splitlines())
    return dict(enumerate(blame, 1))


def plant_all(bugs: list[Bug]) -> dict[str, dict[int, list[Bug]]]:
    shutil.rmtree(TREE, ignore_errors=True)
    shutil.copytree(".", TREE, symlinks=True, ignore=shutil.ignore_patterns("target", ".git"))
    files = {bug.file for bug in bugs}
    blame = {file: plant(file, [bug for bug in bugs if bug.file == file]) for file in files}
    for library in LIBRARIES:
        with (TREE / library).open("a") as text:
            text.write(SELECTOR)
    return blame


def cargo(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["cargo", *arguments, "--locked", "--message-format=json"]
    environment = os.environ | {"CARGO_TARGET_DIR": str(TARGET), "CARGO_INCREMENTAL": "0"}
    return subprocess.run(
        command, cwd=TREE, env=environment, stdout=subprocess.PIPE, text=True, check=False
    )


def errors(build: subprocess.CompletedProcess[str]) -> list[tuple[str, int, str]]:
    """The file, line and text of each."""
    messages = (json.loads(line).get("message") for line in build.stdout.splitlines())
    return [
        (span["file_name"], span["line_start"], message["rendered"])
        for message in messages
        if message and message["level"] == "error"
        for span in message["spans"]
        if span["is_primary"]
    ]


def those_that_compile(bugs: list[Bug]) -> list[Bug]:
    while True:
        blame = plant_all(bugs)
        check = cargo("check", "--package=pinfall-gateway", "--lib")
        if check.returncode == 0:
            return bugs
        found = errors(check)
        guilty = {bug for file, line, _ in found for bug in blame.get(file, {}).get(line, [])}
        if not guilty:
            sys.exit("".join(text for _, _, text in found))
        bugs = [bug for bug in bugs if bug not in guilty]


def build(bugs: list[Bug], *targets: str) -> Path:
    """Returns the folder that has the programs."""
    plant_all(bugs)
    built = cargo("build", "--release", *targets)
    if built.returncode != 0:
        sys.exit("".join(text for _, _, text in errors(built)) or "the build failed")
    return TARGET / "release"


def environment(number: int) -> dict[str, str]:
    return os.environ | {"PLANTED": str(number)}
