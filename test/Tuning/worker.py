"""A worker with an injected clock: worker.py LOG [N=EVENT...] runs nothing, and times a module by its hash.

LOG gets a line for each candidate. The Nth of them may `crash`, `hang`, be `wrong`, or send the process that
started this one a SIGKILL or a SIGINT.
"""

import os
import signal
import sys
import zlib
from pathlib import Path


def send(verb, *numbers, content=b""):
    sys.stdout.buffer.write(" ".join(map(str, [verb, len(content), *numbers])).encode() + b"\n" + content)
    sys.stdout.flush()


def main():
    log, events, queue = Path(sys.argv[1]), dict(word.split("=") for word in sys.argv[2:]), []
    while line := sys.stdin.buffer.readline():
        verb, size, *_ = line.decode().split()
        content = sys.stdin.buffer.read(int(size))
        if verb == "baseline":
            send("ready", content=b"an injected clock")
        elif verb == "module":
            queue.append(content)
        while queue and verb in ("time", "race"):
            seconds, event = 1 + zlib.crc32(queue.pop(0)) / 2**32, ""
            if verb == "time":
                with log.open("ab", buffering=0) as file:
                    file.write(b"\n")
                    event = events.get(str(file.tell()), "")
            if event.startswith("SIG"):
                os.kill(os.getppid(), signal.Signals[event])
            if event == "hang":
                signal.pause()
            if event == "crash" or event.startswith("SIG"):
                return
            send("wrong", content=b"as asked") if event == "wrong" else send("timed", seconds)


if __name__ == "__main__":
    main()
