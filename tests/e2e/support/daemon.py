"""A Debian-packaged server on loopback, with its own configuration and directory."""

import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path

from .environment import make_temp_directory, reserve_port, wait_until


def _list_process_tree(pid):
    """These servers give each connection a session of its own, so a process group would miss them."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [pid, *(descendant for child in children for descendant in _list_process_tree(int(child)))]
    return []


def signal_process_tree(pid, number):
    """Signals a process and its descendants, and returns their ids."""
    pids = _list_process_tree(pid)
    for descendant in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(descendant, number)
    return pids


class Daemon:
    """A subclass sets `command`, and perhaps `env`."""

    def __init__(self, name):
        self.home, self.port, self.process, self.env = make_temp_directory(name), reserve_port(), None, {}
        self.log_file = self.home / "log"
        self.log_file.touch()

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def start(self):
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(self.command, env={**os.environ, **self.env},
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def is_listening():
            assert self.process.poll() is None, f"{self.command} ended:\n{self.log}"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0
        wait_until(is_listening, f"{self.command[0]} to listen")
        return self

    def signal(self, number):
        signal_process_tree(self.process.pid, number)

    def kill(self):
        if self.process:
            self.signal(signal.SIGSTOP)
            self.signal(signal.SIGKILL)
            self.process.wait()
            self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
