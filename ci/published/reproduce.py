"""Finds reported losses in published packages. Usage: reproduce.py PINFALL NODE_FOLDER"""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent.resolve()
RENAMED = "was renamed before its contents were synced"


def first_cause(pinfall: str, program: list[str], more: list[str]) -> str | None:
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as out:
        subprocess.run([*program, "fill", *more], cwd=data, check=True)
        check = shlex.join([*program, "check", *more])
        flags = ["--data", data, "--out", out, "--json", "-", "--check", check]
        command = [pinfall, "crash", *flags, "--", *program, "use", *more]
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    assert not report["inconclusive"]
    return next((str(failure["message"]) for failure in report["failures"]), None)


def main(pinfall: str, node: str) -> None:
    lowdb, nedb = (["node", f"{node}/with_{name}.mjs"] for name in ["lowdb", "nedb"])
    tinydb, pickle = (
        [sys.executable, f"{HERE}/with_{name}.py"] for name in ["tinydb", "pickle_persistence"]
    )
    for name, program, more, expected in [
        ("tinydb", tinydb, [], "`db.json` was left half written"),
        ("lowdb", lowdb, [], f"`db.json` {RENAMED}"),
        ("nedb 1.2.0", nedb, ["old"], f"`db` {RENAMED}"),
        ("nedb 1.8.0, which is mended", nedb, ["new"], None),
        (
            "PicklePersistence",
            pickle,
            [],
            "`db.pickle` was emptied before its new contents were written",
        ),
    ]:
        print(f"\n== {name}", flush=True)
        if (cause := first_cause(pinfall, program, more)) != expected:
            sys.exit(f"expected {expected!r}, and found {cause!r}")


if __name__ == "__main__":
    main(*sys.argv[1:])
