"""Runs random specs and schedules through `nautilus-run --verify`, and shrinks those that fail.

    python test/Random/harness.py --target sm_90 --seeds 0:5000 --keep failures/

A failure is written as a spec whose comments hold its flags and schedule, ready for test/Random/cases/.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from generator import generate
from schedules import changed
from shrink import shrink

BUILD = Path(os.environ.get("NAUTILUS_BUILD", Path(__file__).resolve().parents[2] / "build"))


@dataclass(frozen=True)
class Outcome:
    status: int
    message: str
    text: str  # the spec, with the comments that repeat the run

    def is_fault(self):
        """The language promises finite results, and a NaN that comes from an input.

        Regrouping may turn 0 / 0 into anything, and an infinite input into NaN.
        """
        inputs = re.findall(r"^  example .*, -?(nan|inf), ", self.text, re.MULTILINE)
        unpromised = set() if "nan" in inputs else {"nan", *inputs}
        expected = set(re.findall(r"the worst, .* should be -?(\S+);", self.message))
        return self.status != 0 and not (self.status == 2 and expected and expected <= unpromised)

    def kind(self):
        """What a smaller case must share, so that shrinking does not wander to another fault."""
        line = next((line for line in self.message.splitlines() if re.search("error|Assert", line)), "")
        return self.status, re.sub(r"'.*'|\S*\d\S*|\b(nan|-?inf)\b", "", line.split("error: ")[-1])[:40]


def commented(text, word):
    return re.findall(rf"^// {word}: (.*)$", text, re.MULTILINE)


class Runner:
    def __init__(self, target, timeout=600):
        self.target, self.timeout = target, timeout
        self.schedules = Counter()

    def call(self, text, *arguments):
        """`text` may have `// flags:` and `// schedule:` comments."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "case.mlir").write_text(text)
            flags = " ".join(commented(text, "flags")).split()
            for schedule in commented(text, "schedule"):
                Path(folder, "case.schedule").write_text(schedule)
                flags.append("--schedule=case.schedule")
            command = [
                BUILD / "bin/nautilus-run",
                "case.mlir",
                f"--target={self.target}",
                "--no-cache",
                *flags,
                *arguments,
            ]
            try:
                return subprocess.run(
                    command,
                    cwd=folder,
                    capture_output=True,
                    text=True,
                    errors="replace",
                    timeout=self.timeout,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                return subprocess.CompletedProcess(command, 124, "", "error: out of time")

    def verify(self, text):
        done = self.call(text, "--verify")
        return Outcome(done.returncode, done.stderr[-3000:], text)

    def schedule(self, text):
        return self.call(text, "--emit=schedule", "--print-after=nautilus-fuse-loops")

    def run(self, case):
        """Makes each change to the schedule that the compiler accepts, and verifies the result."""
        text = spec = str(case)
        names = [definition.name for definition in case.used()[0]]
        current = self.schedule(spec) if case.schedule_changes else None
        for seed in case.schedule_changes if current and not current.returncode else ():
            schedule = changed(current.stdout, seed, names, current.stderr)
            scheduled = f"// target: {self.target}\n// schedule: {schedule}\n{spec}"
            is_last = seed == case.schedule_changes[-1]
            done = self.call(scheduled, "--verify") if is_last else self.schedule(scheduled)
            is_refused = done.returncode == 1 and re.search("error: .*schedule", done.stderr)
            self.schedules["refused" if is_refused else "accepted"] += 1
            if is_refused:
                continue
            if is_last or done.returncode:
                return Outcome(done.returncode, done.stderr[-3000:], scheduled)
            text, current = scheduled, done
        return self.verify(text)

    def smallest(self, case, failure, most_trials=250):
        def still_fails(smaller):
            outcome = self.run(smaller)
            return outcome.is_fault() and outcome.kind() == failure.kind()

        return self.run(shrink(case, still_fails, most_trials))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--seeds", default="0:100", help="FIRST:END, or a list with commas")
    parser.add_argument("--trials", type=int, default=250, help="the most runs spent on shrinking one case")
    parser.add_argument("--timeout", type=int, default=600, help="seconds for one run")
    parser.add_argument("--keep", type=Path, help="a folder for the failures")
    options = parser.parse_args()
    first, colon, end = options.seeds.partition(":")
    seeds = range(int(first), int(end)) if colon else [int(seed) for seed in first.split(",")]
    runner, failures = Runner(options.target, options.timeout), 0
    for seed in seeds:
        case = generate(seed)
        outcome = runner.run(case)
        if not outcome.is_fault():
            continue
        failures += 1
        if options.trials:
            outcome = runner.smallest(case, outcome, options.trials)
        print(f"seed {seed}: exit status {outcome.status}\n{outcome.message}", flush=True)
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            (options.keep / f"{options.target}-{seed}.mlir").write_text(outcome.text)
        else:
            print(outcome.text, flush=True)
    print(f"{len(seeds)} cases, {failures} failed; changes to schedules: {dict(runner.schedules)}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
