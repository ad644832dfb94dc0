#!/usr/bin/env python3
"""Times a search's candidates on a Ray cluster: nautilus-run SPEC --tune N --tune-worker "nautilus_ray.py ...".

It speaks the protocol of nautilus/Tuning/Protocol.h to the search, and to a nautilus-measure in each Ray actor.
The cluster's machines need Ray and that one program: the actors' code travels with them.
"""

import argparse
import contextlib
import importlib
import os
import subprocess
import sys
import threading
import time
from typing import IO, Any

Message = tuple[str, list[float], bytes]  # the verb, the numbers and the bytes


def receive(stream: IO[bytes]) -> Message | None:
    words = stream.readline().split()
    if len(words) < 2:
        return None
    content = stream.read(int(words[1]))
    return (words[0].decode(), [float(word) for word in words[2:]], content) if len(content) == int(words[1]) else None


def send(stream: IO[bytes], message: Message) -> None:
    verb, numbers, content = message
    stream.write(" ".join([verb, str(len(content)), *map(repr, numbers)]).encode() + b"\n")
    stream.write(content)
    stream.flush()


class Actor:
    """Keeps one nautilus-measure running, and replaces it after a candidate has ended it."""

    def __init__(self, program: str, set_up: list[Message], patience: float) -> None:
        self.program, self.set_up, self.patience = program, set_up, patience
        self.process: subprocess.Popen[bytes] | None = None

    def exchange(self, messages: list[Message], count: int, seconds: float) -> list[Message]:
        process = self.process
        assert process and process.stdin and process.stdout
        deadline = time.monotonic() + seconds
        alarm = threading.Timer(seconds, process.kill)
        alarm.start()
        with contextlib.suppress(BrokenPipeError):
            for message in messages:
                send(process.stdin, message)
        answers = [receive(process.stdout) or ("error", [], b"") for _ in range(count)]
        failure = "hung" if time.monotonic() >= deadline else "crashed"
        alarm.cancel()
        if any(verb == "error" for verb, _, _ in answers):
            process.kill()
            process.wait()
            self.process = None
        return [(failure if verb == "error" else verb, numbers, reason) for verb, numbers, reason in answers]

    def start(self) -> Message:
        try:
            self.process = subprocess.Popen([self.program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            return ("crashed", [], f"{error}; --program names nautilus-measure on the cluster's machines".encode())
        return self.exchange(self.set_up, 1, 2 * self.patience)[0]

    def measure(self, modules: list[Message], order: Message) -> list[Message]:
        if not self.process and (answer := self.start())[0] != "ready":
            return [answer] * len(modules)
        return self.exchange([*modules, order], len(modules), self.patience * len(modules))


class Cluster:
    def __init__(self, options: argparse.Namespace, set_up: list[Message]) -> None:
        self.ray: Any = importlib.import_module("ray")
        self.ray.init(address=options.address, log_to_driver=False, logging_level="ERROR")
        _, capability, threads, patience = set_up[-1][1][:4]
        resource, each = ("GPU", 1.0) if capability else ("CPU", threads)
        room = sum(int(node["Resources"].get(resource, 0) // each) for node in self.ray.nodes() if node["Alive"])
        if not room:
            raise RuntimeError(f"no machine of the cluster has {each:g} {resource}s")
        # Ray replaces an actor that dies, and gives its candidate a second try.
        wanted = {f"num_{resource.lower()}s": each, "max_restarts": -1, "max_task_retries": 1}
        kind, self.set_up = self.ray.remote(**wanted)(Actor), self.ray.put(set_up)
        # An actor gives a candidate up before the search would give up on the whole cluster.
        self.actors = [
            kind.remote(options.program, self.set_up, patience / 2) for _ in range(min(options.workers, room))
        ]

    def start(self) -> Message:
        answers: list[Message] = self.ray.get([actor.start.remote() for actor in self.actors])
        for verb, _, reason in answers:
            if verb != "ready":
                return ("error", [], reason)
        if len(names := {name for _, _, name in answers}) > 1:
            return ("error", [], b"times of different machines cannot be compared: " + b"; ".join(sorted(names)))
        return answers[0]

    def measure(self, modules: list[Message], order: Message, out: IO[bytes]) -> None:
        # A race stays on one machine.
        shares = [modules] if order[0] == "race" else [[module] for module in modules]
        tasks = [self.actors[n % len(self.actors)].measure.remote(share, order) for n, share in enumerate(shares)]
        for share, task in zip(shares, tasks, strict=True):
            try:
                answers = self.ray.get(task)
            except self.ray.exceptions.RayError:
                answers = [("crashed", [], b"its Ray worker died twice")] * len(share)
            for answer in answers:
                send(out, answer)


def serve(options: argparse.Namespace, out: IO[bytes]) -> None:
    queue: list[Message] = []
    cluster = None
    while message := receive(sys.stdin.buffer):
        if message[0] in ("input", "module"):
            queue.append(message)
            continue
        if cluster:
            cluster.measure(queue, message, out)
        else:
            cluster = Cluster(options, [*queue, message])
            send(out, cluster.start())
        queue = []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="auto", help="of a cluster that is running")
    parser.add_argument("--workers", type=int, default=sys.maxsize, help="as many as fit by default")
    parser.add_argument("--program", default="nautilus-measure", help="its path on the cluster's machines")
    options = parser.parse_args()
    if options.workers < 1:
        parser.error("--workers takes an integer from 1 up")
    # Whatever Ray prints must stay out of the protocol.
    with os.fdopen(os.dup(1), "wb") as out:
        os.dup2(2, 1)
        try:
            serve(options, out)
        except ImportError:
            send(out, ("error", [], b"Ray is not installed; run `pip install ray`"))
        except (OSError, RuntimeError) as error:
            send(out, ("error", [], str(error).encode()))


if __name__ == "__main__":
    main()
