"""The measurements behind docs/performance.md. `ci/bench.sh` builds the program and runs this."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

STANDARD = Path("scenarios/standard.toml")
# Enough for several seconds on each.
ENGINE_SEEDS = {"turmoil-net": 100, "madsim": 100, "turmoil": 10}
ROUNDS = 3
# A sample belongs to the innermost frame of its stack that one of these matches.
SHARES = {
    "SQLite": r"sqlite3|rusqlite",
    "HTTP and JSON": r"hyper|httparse|serde_json",
    "checkers": r"pinfall_gateway_suite::check|pinfall_\w+::judge",
    "gateway": r"^<?pinfall_gateway::",
    "world": r"^<?pinfall_(gateway_suite|telegram|core)::(?!engine)",
    "engine": r"pinfall_core::engine|turmoil|madsim|async_task|tokio::(runtime|time|task::local)",
}


@dataclass(frozen=True)
class Timing:
    seconds: float
    runs: int
    simulated: float
    peak_mib: float


def command(program: str, scenario: Path, seeds: int, engine: str, jobs: int) -> list[str]:
    flags = [f"--seeds={seeds}", f"--engine={engine}", f"--jobs={jobs}", "--json=-"]
    return [program, "run", str(scenario), *flags]


def measure(
    program: str, scenario: Path, seeds: int, engine: str = "turmoil-net", jobs: int = 1
) -> Timing:
    arguments = command(program, scenario, seeds, engine, jobs)
    run = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert run.stdout
    report = json.load(run.stdout)
    _, status, usage = os.wait4(run.pid, 0)
    if status != 0:
        sys.exit(f"this did not pass: {' '.join(arguments)}")
    return Timing(
        report["wall_seconds"], report["runs"], report["simulated_seconds"], usage.ru_maxrss / 1024
    )


def median(timings: list[Timing]) -> Timing:
    return sorted(timings, key=lambda timing: timing.seconds)[len(timings) // 2]


def share_of(stack: str) -> str:
    for frame in stack.splitlines():
        for share, pattern in SHARES.items():
            if re.search(pattern, frame.strip().partition(" ")[2]):
                return share
    return "other"


def profile(program: str, engine: str) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/perf.data"
        record = ["perf", "record", "--freq=997", "--call-graph=dwarf,32768", f"--output={data}"]
        run = command(program, STANDARD, ENGINE_SEEDS[engine] // 2, engine, 1)
        subprocess.run(record + run, check=True, capture_output=True)
        script = ["perf", "script", f"--input={data}", "--no-inline", "--fields=ip,sym"]
        stacks = subprocess.run(script, check=True, capture_output=True, text=True).stdout
    return Counter(share_of(stack) for stack in stacks.split("\n\n") if stack.strip())


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def engines(program: str) -> None:
    # Taking turns spreads the machine's noise over all three.
    rounds = [
        {engine: measure(program, STANDARD, n, engine) for engine, n in ENGINE_SEEDS.items()}
        for _ in range(ROUNDS)
    ]
    shares = [*SHARES, "other"]
    header("Engine", "Seeds/s", "Simulated s/s", "Peak MiB", *shares)
    for engine in ENGINE_SEEDS:
        timing = median([timings[engine] for timings in rounds])
        samples = profile(program, engine)
        row(
            engine,
            f"{timing.runs / timing.seconds:.2f}",
            f"{timing.simulated / timing.seconds:.0f}",
            f"{timing.peak_mib:.0f}",
            *(f"{samples[share] / samples.total():.0%}" for share in shares),
        )


def jobs(program: str) -> None:
    rounds = [{n: measure(program, STANDARD, 200, jobs=n) for n in (1, 2)} for _ in range(ROUNDS)]
    header("Jobs", "Seeds/s")
    for n in (1, 2):
        timing = median([timings[n] for timings in rounds])
        row(n, f"{timing.runs / timing.seconds:.1f}")


def memory(program: str) -> None:
    header("Seeds", "Peak MiB")
    for seeds in (1_000, 10_000):
        row(seeds, f"{measure(program, STANDARD, seeds).peak_mib:.1f}")


def variant(nodes: int = 3, sessions: int = 4, traffic: int = 1, minutes: int = 1) -> str:
    """`standard.toml`, grown."""
    names = [chr(ord("a") + node) for node in range(nodes)]
    owners = ", ".join(f's{n} = "{names[n % nodes]}"' for n in range(sessions))
    values = {
        "duration": f'"{minutes}m"',
        "nodes": json.dumps(names),
        "sessions": f"{{ {owners} }}",
        "messages": 30 * traffic,
        "deliveries": 10 * traffic,
    }
    text = STANDARD.read_text()
    for key, value in values.items():
        text = re.sub(rf"(?m)^{key} = .*$", f"{key} = {value}", text)
    return text


def growth(program: str) -> None:
    variants = {
        "as it is": variant(),
        "10 times the messages": variant(traffic=10),
        "10 times the sessions": variant(sessions=40),
        "10 times the duration": variant(minutes=10),
        "26 nodes, 200 sessions": variant(nodes=26, sessions=200),
    }
    header("standard.toml", "Time", "Peak MiB")
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "grown.toml")
        base = None
        for name, text in variants.items():
            scenario.write_text(text)
            timing = measure(program, scenario, 20)
            base = base or timing
            row(name, f"{timing.seconds / base.seconds:.1f}x", f"{timing.peak_mib:.0f}")


def main(program: str, *chosen: str) -> None:
    # Profiles come last: they make this process large, and a child's peak starts from its size.
    parts = {part.__name__: part for part in (jobs, memory, growth, engines)}
    if unknown := set(chosen) - set(parts):
        sys.exit(f"unknown: {', '.join(unknown)}; the parts are {', '.join(parts)}")
    for name, part in parts.items():
        if name in chosen or not chosen:
            part(program)


if __name__ == "__main__":
    main(*sys.argv[1:])
