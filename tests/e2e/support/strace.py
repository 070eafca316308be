"""The system calls of a gateway and its embedded PostgreSQL, in the order in which strace saw them."""

import re
import shutil
from dataclasses import dataclass

from .environment import require

SYNCS, READS = ("fsync", "fdatasync"), ("read", "recvfrom")
WRITES = ("write", "pwrite64", "writev", "sendto", "sendmsg")
_LINE = re.compile(r"(\d+) +(?:<\.\.\. \w+ resumed>|(\w+)\()(.*)")


@dataclass
class Call:
    """`start_line` and `end_line` are line numbers in the trace, which order the calls."""

    thread: int
    name: str
    text: str
    start_line: int
    end_line: float = float("inf")

    @property
    def target(self):
        """The file or socket of its first argument."""
        named = re.match(r"\d+<(.*?)>[,) ]", self.text)
        return named[1] if named else ""

    @property
    def succeeded(self):
        return bool(re.search(r"\) += \d+( \(DELAYED\))?$", self.text))


class Trace:
    def __init__(self, gateway):
        """Restarts `gateway` under strace. Each sync is delayed by 50 ms to expose writes that do not wait for it."""
        require(shutil.which("strace"), "strace is not installed")
        self._file, self._start = gateway.directory / "trace", 0
        gateway.stop()
        # LeakSanitizer cannot work under a tracer.
        gateway.env["ASAN_OPTIONS"] = "detect_leaks=0"
        gateway.start(launcher=["strace", "-D", "-f", "-qq", "-yy", "-s", "65536", "-o", self._file,
                                f"--trace={','.join(SYNCS + READS + WRITES)},/^rename", "--signal=none",
                                f"--inject={','.join(SYNCS)}:delay_enter=50ms"])

    def reset(self):
        self._start = self._file.stat().st_size

    def read_calls(self):
        calls, unfinished = [], {}
        for number, line in enumerate(self._file.read_bytes()[self._start:].decode().splitlines()):
            if not (parts := _LINE.match(line)):
                continue
            thread, name, text = int(parts[1]), parts[2], parts[3]
            if name:
                calls.append(unfinished.setdefault(thread, Call(thread, name, "", number)))
            if call := unfinished.get(thread):
                call.text += text.removesuffix("<unfinished ...>")
                if not text.endswith("<unfinished ...>"):
                    unfinished.pop(thread).end_line = number
        return calls
