"""A PostgreSQL of the test's own, on loopback, for `database: postgresql://...`."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
from pathlib import Path

from .daemon import signal_process_tree
from .environment import make_temp_directory, new_id, require, reserve_port, wait_until


def _has_working_directory(pid, directory):
    """False if `pid` has exited or has been reused by an unrelated process."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cwd").samefile(directory)
    return False


class Postgres:
    def __init__(self, data=None, primary=None):
        """`data` is a data directory to create, for placing the data on another disk.

        With `primary`, it is a streaming standby of that Postgres.
        """
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: float(p.parts[-3]))
        require(versions, "PostgreSQL's server is not installed")
        self._bin, self.port, self.running = versions[-1].parent, reserve_port(), False
        self.directory, self.password = make_temp_directory(
            "postgres"), primary.password if primary else secrets.token_hex(12)
        self.url = f"postgresql://waybill:{self.password}@127.0.0.1:{self.port}/postgres"
        # PostgreSQL will not run as root.
        self._user = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
        (self.directory / "password").write_text(self.password)
        self.directory.chmod(0o700)
        self.log_file, self._data = self.directory / "server.log", self.directory / "data"
        (data or self._data).mkdir(0o700)
        if data:
            self._data.symlink_to(data)
        for directory in (self.directory, self._data) if self._user else ():
            shutil.chown(directory, **self._user)
        if primary:
            self._run("pg_basebackup", "--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync",
                      f"--dbname={primary.url}")
            return
        self._run("initdb", "--pgdata=data", "--username=waybill", "--auth=scram-sha-256",
                  "--pwfile=password", "--encoding=UTF8", "--no-locale", "--no-sync")

    def _run(self, program, *arguments):
        result = subprocess.run([self._bin / program, *arguments], cwd=self.directory, capture_output=True,
                                stdin=subprocess.DEVNULL, text=True, **self._user)
        assert result.returncode == 0, f"{program}: {result.stdout}{result.stderr}"
        return result.stdout

    def start(self):
        options = f"-c port={self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self._run("pg_ctl", "start", "--wait", "--pgdata=data", "--log=server.log", f"--options={options}")
        self.running, self.pid = True, int((self._data / "postmaster.pid").read_text().split()[0])
        return self

    def stop(self, mode="fast"):
        """The mode `immediate` is a crash."""
        self._run("pg_ctl", "stop", "--wait", "--pgdata=data", f"--mode={mode}")
        self.running = False

    def promote(self):
        self._run("pg_ctl", "promote", "--wait", "--pgdata=data")

    @contextlib.contextmanager
    def freeze(self):
        """Its sockets stay open and accept connections, and nothing responds."""
        signal_process_tree(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            signal_process_tree(self.pid, signal.SIGCONT)

    def is_alive(self):
        return self.running and _has_working_directory(self.pid, self._data)

    def kill(self):
        """SIGKILL for all its processes at once."""
        if self.is_alive():
            signal_process_tree(self.pid, signal.SIGSTOP)
            pids = signal_process_tree(self.pid, signal.SIGKILL)
            wait_until(lambda: not any(_has_working_directory(pid, self._data) for pid in pids), "PostgreSQL to end")
        # While the killed server is a zombie, the next server would treat its PID file as live.
        (self._data / "postmaster.pid").unlink(missing_ok=True)
        self.running = False

    def sql(self, statement, url=None):
        """Returns psql's unaligned output, without headers."""
        return self._run("psql", "-XAtq", "--command", statement, url or self.url).strip()

    @contextlib.contextmanager
    def session(self, url):
        """Yields a function that runs a statement on one connection, whose locks last until the end."""
        with subprocess.Popen([self._bin / "psql", "-XAtq", "--set=ON_ERROR_STOP=1", url], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as psql:
            def run(statement):
                print(f"{statement};\n\\echo done", file=psql.stdin, flush=True)
                assert "done\n" in psql.stdout, statement
            yield run

    def wait_for_blocked(self, url, count=1):
        """Waits until `count` connections to the database at `url` are blocked on a lock."""
        query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        wait_until(lambda: int(self.sql(query, url)) >= count, f"{count} to wait for a lock")

    def new_database(self):
        """The URL of an empty database."""
        name = new_id("db").replace("-", "_")
        self.sql(f"CREATE DATABASE {name}")
        return self.url.removesuffix("postgres") + name

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.is_alive():
            self.stop("immediate")
        shutil.rmtree(self.directory)
