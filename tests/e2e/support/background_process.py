"""A background process with line-based input and output."""

import os
import subprocess
import threading

from .environment import DEFAULT_TIMEOUT_SECONDS, wait_until
from .gateway import SANITIZER_REPORT


def make_client_env(gateway):
    """Returns the environment variables with which a client connects to `gateway`."""
    return {**os.environ, "WAYBILL_URL": gateway.url, "WAYBILL_TOKEN": gateway.token}


class BackgroundProcess:
    """`lines` collects its standard output and error. It is killed when its `with` block exits."""

    def __init__(self, *command, **options):
        self.process = subprocess.Popen([*map(str, command)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        stderr=subprocess.STDOUT, text=True, errors="replace", **options)
        self.lines = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(line.rstrip("\n"))

    def get_lines_after(self, prefix):
        """Returns the remainder of each line so far that starts with `prefix`."""
        return [line[len(prefix):].strip() for line in self.lines if line.startswith(prefix)]

    def wait(self, prefix, count=1):
        def poll_lines():
            ended = not self._reader.is_alive()
            found = self.get_lines_after(prefix)
            assert len(found) >= count or not ended, f"ended before {prefix!r}: {self.lines[-30:]}"
            return len(found) >= count and found
        return wait_until(poll_lines, f"{count} of {prefix!r}", timeout=2 * DEFAULT_TIMEOUT_SECONDS)

    def write_lines(self, *lines):
        self.process.stdin.write("".join(f"{line}\n" for line in lines))
        self.process.stdin.flush()

    def finish(self):
        """Closes its input, and returns its exit status."""
        self.process.stdin.close()
        status = self.process.wait(DEFAULT_TIMEOUT_SECONDS)
        self._reader.join(DEFAULT_TIMEOUT_SECONDS)
        assert not SANITIZER_REPORT.search("\n".join(self.lines)), self.lines
        return status

    def terminate(self):
        self.process.terminate()
        return self.finish()

    def kill(self):
        self.process.kill()
        return self.finish()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
