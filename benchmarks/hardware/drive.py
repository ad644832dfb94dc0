"""Builds the runtime, checks each packed Module's results, and times Modules beside PyTorch's kernels.

It needs g++, NumPy and PyTorch. The exit status is 1 if a result was wrong or a case did not finish.
"""

import argparse
import json
import os
import re
import select
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Case = dict[str, Any]


def last_line(text: str) -> str:
    return (text.strip().splitlines() or ["it ended without a message"])[-1][:400]


class Measurer:
    """One process times many cases, as PyTorch is slow to start. A hang or a fault ends that process alone."""

    def __init__(self, folder: Path, where: str) -> None:
        self.log = Path(tempfile.mkdtemp(dir=folder)) / "log"
        with self.log.open("w") as log:
            command = [sys.executable, str(folder / "measure.py"), where]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0
            )

    def ask(self, case: Case | None, seconds: float) -> Case:
        """With no case, waits for the process to introduce itself."""
        assert self.process.stdin and self.process.stdout
        if case and self.process.poll() is None:
            self.process.stdin.write(json.dumps(case).encode() + b"\n")
        end = time.monotonic() + seconds
        while select.select([self.process.stdout], [], [], max(0, end - time.monotonic()))[0]:
            line = self.process.stdout.readline()
            if not line:
                return {"error": last_line(self.log.read_text())}
            if line.startswith(b"{"):
                return dict(json.loads(line))
        return {"error": f"no answer in {seconds:.0f} s"}

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


class Drive:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.options, self.start = folder, options, time.monotonic()
        self.plan = json.loads((folder / "plan.json").read_text())
        self.where = str(options.emulator.resolve()) if options.emulator else self.plan["machine"]
        self.report: Case = {"target": self.plan["target"], "commit": self.plan["commit"], "checks": [], "times": []}
        self.report["version"] = self.plan["version"]
        self.report["executed_on"] = "emulator" if options.emulator else self.where

    def left(self) -> float:
        return float(self.options.seconds - (time.monotonic() - self.start))

    def say(self, line: str) -> None:
        print(f"{time.monotonic() - self.start:4.0f}s {line}", flush=True)

    def record(self, kind: str, case: Case) -> None:
        """The file is complete after each case, in case the whole run is cut off."""
        self.report[kind].append(case)
        self.options.output.write_text(json.dumps(self.report, indent=1))

    def chosen(self, kind: str) -> list[Case]:
        return [case for case in self.plan[kind] if re.search(self.options.only, case["name"])]

    def build(self) -> None:
        def compile_one(source: Path) -> Path:
            flags = ["-std=c++20", "-O1", "-fPIC", f"-I{self.folder}/include"]
            subprocess.run(["g++", *flags, "-c", source, "-o", source.with_suffix(".o")], check=True)
            return source.with_suffix(".o")

        with ThreadPoolExecutor(self.options.jobs) as pool:
            objects = list(pool.map(compile_one, self.folder.rglob("*.cpp")))
        library = self.folder / "libbridge.so"
        subprocess.run(["g++", "-shared", *objects, "-o", library, "-ldl", "-pthread", "-Wl,-z,nodelete"], check=True)
        self.say("built the runtime")

    def check(self, case: Case) -> Case:
        # Half of the time is kept for measuring.
        seconds = min(self.options.case_seconds, self.left() - self.options.seconds / 2 * self.measures())
        if seconds < 1:
            return {"name": case["name"], "runs": [], "errors": ["there was no time left for it"]}
        command = [sys.executable, str(self.folder / "check.py"), self.where, json.dumps(case)]
        try:
            done = subprocess.run(command, capture_output=True, timeout=seconds, check=False)
            output, errors = done.stdout, [last_line(done.stderr.decode())] if done.returncode else []
        except subprocess.TimeoutExpired as expired:
            output, errors = expired.stdout or b"", [f"no answer in {seconds:.0f} s"]
        runs = [json.loads(line) for line in output.splitlines()]
        errors = [f"{'misaligned' if runs else 'dense'}: {error}" for error in errors]
        wrong = [f"{run['layout']}, {run['variant']}: {error}" for run in runs for error in run["errors"]]
        return {"name": case["name"], "runs": runs, "errors": wrong + errors}

    def check_all(self) -> None:
        with ThreadPoolExecutor(min(self.options.jobs, 8)) as pool:
            for case in pool.map(self.check, self.chosen("checks")):
                self.record("checks", case)
                self.say(f"{'FAIL' if case['errors'] else 'ok'} {case['name']} {'; '.join(case['errors'])}")

    def measures(self) -> bool:
        return bool(self.chosen("times")) and not self.options.emulator and not self.options.no_times

    def show_times(self, case: Case) -> None:
        def rate(entry: Case) -> str:
            seconds = entry["measured_seconds"]
            return f"{seconds * 1e6:.1f} us" + (
                f" {case['flops'] / seconds / 1e12:.3g} TFLOP/s" if case["flops"] else ""
            )

        ours = case["schedules"][0]
        line = f"{case['name']}: {rate(ours)}"
        for peer in case["peers"]:
            ratio = "refused" if "error" in peer else f"{peer['measured_seconds'] / ours['measured_seconds']:.2f}x"
            line += f" | {peer['name']} {ratio}"
        self.say(line)
        if len(case["schedules"]) > 1:
            best = min(case["schedules"], key=lambda entry: (not entry.get("agrees", True), entry["measured_seconds"]))
            self.say(f"  best of {len(case['schedules'])} schedules: {rate(best)}, {best['change']}")
        for entry in case["schedules"]:
            if not entry.get("agrees", True):
                self.say(f"  FAIL {entry['change']}: differs from the peer by {entry['difference']}")

    def measure_all(self, measurer: Measurer) -> None:
        introduced = False
        for case in self.chosen("times"):
            if self.left() < 3:
                self.report.setdefault("not_timed", []).append(case["name"])
                continue
            if not introduced:
                self.report["software"] = answer = measurer.ask(None, self.left() - 1)
                self.say(json.dumps(answer))
                introduced = True
                if "error" in answer:
                    self.record("times", {"name": "PyTorch"} | answer)
                    break
            answer = measurer.ask(case, min(self.options.case_seconds + len(case["schedules"]), self.left()))
            self.record("times", case | answer)
            if "error" in answer:
                self.say(f"FAIL {case['name']}: {answer['error']}")
                measurer.stop()
                measurer, introduced = Measurer(self.folder, self.where), False
            else:
                self.show_times(answer)
        measurer.stop()

    def compile_peers(self, cases: list[Case]) -> None:
        """Fills the peers' caches, which would otherwise take seconds of the measuring process for each case."""
        helper = Measurer(self.folder, self.where)
        end = time.monotonic() + self.options.seconds / 3
        for case in [None, *cases]:
            if "error" in helper.ask(case and case | {"only_compile": True}, end - time.monotonic()):
                break
        helper.stop()

    def run(self) -> int:
        self.build()
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        # PyTorch starts, and the peers compile, while the checks run.
        measurer = Measurer(self.folder, self.where) if self.measures() else None
        cases = self.chosen("times") if measurer else []
        helpers = min(len(cases), 10, self.options.jobs)
        with ThreadPoolExecutor(max(1, helpers)) as pool:
            for first in range(helpers):
                pool.submit(self.compile_peers, cases[first::helpers])
            if not self.options.no_checks:
                self.check_all()
        if measurer:
            self.measure_all(measurer)
        self.options.output.write_text(json.dumps(self.report, indent=1))
        checks, times = self.report["checks"], self.report["times"]
        failed = sum(bool(case["errors"]) for case in checks)
        failed += sum("error" in case or not all(s.get("agrees", True) for s in case["schedules"]) for case in times)
        skipped = len(self.report.get("not_timed", []))
        print(f"{len(checks) + len(times) - failed} passed, {failed} failed, {skipped} skipped")
        return 1 if failed else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("hardware.json"))
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to run, by name")
    parser.add_argument("--seconds", type=float, default=540, help="for the whole run")
    parser.add_argument("--case-seconds", type=float, default=40, help="for one case")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--no-checks", action="store_true")
    parser.add_argument("--no-times", action="store_true")
    parser.add_argument("--emulator", type=Path, metavar="LIBRARY", help="check in the emulator, and time nothing")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(sys.argv[0]) as pack:
        pack.extractall(folder)
        return Drive(Path(folder), options).run()


if __name__ == "__main__":
    sys.exit(main())
