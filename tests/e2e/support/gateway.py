"""Runs `waybill serve` in a temporary directory."""

import contextlib
import functools
import os
import re
import secrets
import shutil
import signal
import subprocess
from pathlib import Path

import yaml

from .api import Api
from .environment import DEFAULT_TIMEOUT_SECONDS, get_binary_path, make_temp_directory, reserve_port, wait_until
from .http import fetch
from .keys import get_tls_identity

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


def merge_settings(base, overrides):
    """Dicts merge at every depth, and None removes a key."""
    result = dict(base)
    for key, value in overrides.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merge_settings(result[key], value)
        else:
            result[key] = value
    return result


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


class Gateway(Api):
    """`Gateway("acme")` is installation BC-ACME. Further keywords are merged into waybill.yaml.

    As a context manager it starts on entry, and stops and removes its directory on exit.
    """

    # Gateways that are not closed yet. A failing test prints their logs.
    open = []

    def __init__(self, name="acme", tls=True, env=None, **overrides):
        self.name, self.directory, self.process = name, make_temp_directory(name), None
        self.env = {**os.environ, **(env or {})}
        self.public_port, self.private_port = reserve_port(), reserve_port()
        self.public_url = f"{'https' if tls else 'http'}://127.0.0.1:{self.public_port}"
        self.as2_url, self.ezcomm_url = f"{self.public_url}/as2", f"{self.public_url}/EZComm"
        self.settings = {
            "installation": f"BC-{name.upper()}",
            "data_dir": "data",
            "database": "embedded",
            "public": {"listen": f"127.0.0.1:{self.public_port}", "url": self.public_url,
                       "tls": {"certificate": "tls.crt", "key": "tls.key"} if tls else "off"},
            "private": {"listen": f"127.0.0.1:{self.private_port}", "admin_token": secrets.token_hex(24)},
        }
        self.configure(**overrides)
        self.install_tls(get_tls_identity())
        super().__init__(f"http://127.0.0.1:{self.private_port}", self.settings["private"]["admin_token"],
                         self.settings["installation"])
        self.log_file = self.directory / "serve.log"
        self.log_file.touch()
        Gateway.open.append(self)

    def write(self, name, content):
        """Writes bytes, text, or a dict as YAML to the file `name` in the gateway's directory."""
        if isinstance(content, dict):
            content = yaml.dump(content, Dumper=_Dumper, sort_keys=False)
        path = self.directory / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def configure(self, **overrides):
        """Rewrites waybill.yaml, for the next start."""
        self.settings = merge_settings(self.settings, overrides)
        self.write("waybill.yaml", self.settings)

    def get_cluster_settings(self):
        """The settings with which another Gateway becomes a node of this one's cluster."""
        return {"database": self.settings["database"], "key_file": str(self.directory / "data/master.key"),
                "payloads": self.settings.get("payloads", str(self.directory / "data/payloads"))}

    def install_tls(self, identity):
        shutil.copy(identity.key, self.directory / "tls.key")
        shutil.copy(identity.certificate, self.directory / "tls.crt")

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def start(self, wait=True, launcher=()):
        """`launcher` is a command prefix that execs the gateway, such as `strace -D`."""
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen([*launcher, get_binary_path(), "serve"], cwd=self.directory, env=self.env,
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return self.wait_until_ready() if wait else self

    def is_ready(self):
        assert self.process.poll() is None, f"serve ended with {self.process.returncode}:\n{self.log}"
        try:
            return fetch("GET", f"{self.url}/readyz").status == 200
        except ConnectionError:
            return False

    def wait_until_ready(self):
        wait_until(self.is_ready, f"{self.name} to be ready", timeout=2 * DEFAULT_TIMEOUT_SECONDS)
        return self

    def stop(self):
        """Asserts a clean exit, and no sanitizer report."""
        self.process.terminate()
        status = self.process.wait(DEFAULT_TIMEOUT_SECONDS)
        self.process = None
        assert status == 0 and not SANITIZER_REPORT.search(self.log), f"exit {status}:\n{self.log[-20000:]}"

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process = None

    def restart(self):
        self.stop()
        return self.start()

    def close(self):
        if self not in Gateway.open:
            return
        try:
            if self.process:
                self.stop()
        finally:
            if self.process:
                self.kill()
            self._stop_orphaned_database()
            Gateway.open.remove(self)
            shutil.rmtree(self.directory, ignore_errors=True)

    def _stop_orphaned_database(self):
        for pid_file in self.directory.rglob("postmaster.pid"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                pid = int(pid_file.read_text().split()[0])
                # The PID in a stale file may have been reused.
                if Path(f"/proc/{pid}/cwd").samefile(pid_file.parent):
                    os.kill(pid, signal.SIGQUIT)
                    wait_until(lambda: not pid_file.exists(), "the embedded database to stop")

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def cli(self, *arguments, check=True, input=None, text=True):
        """Runs a waybill command in the gateway's directory, which contains waybill.yaml."""
        result = subprocess.run([get_binary_path(), *map(str, arguments)], cwd=self.directory, env=self.env, text=text,
                                input=input or ("" if text else b""), capture_output=True,
                                timeout=2 * DEFAULT_TIMEOUT_SECONDS)
        assert not SANITIZER_REPORT.search(str(result.stderr)), result.stderr
        assert not check or result.returncode == 0, f"{arguments}: {result.stdout}\n{result.stderr}"
        return result

    def apply(self, trading, *options, check=True):
        """With `check`, work that an earlier test left open under a removed agreement is discarded."""
        path = self.write("trading.yaml", trading)
        result = self.cli("apply", path, *options, check=False)
        if check and result.returncode != 0 and "unfinished conversation" in result.stderr:
            return self.cli("apply", path, *options, "--discard")
        assert not check or result.returncode == 0, f"apply: {result.stdout}\n{result.stderr}"
        return result

    @functools.cached_property
    def inbox(self):
        """A Listener for all that this gateway publishes, registered on first use."""
        return self.create_listener(f"AX.BC.{self.installation}.>", "inbox")

    def get_peak_memory(self):
        """Returns the peak resident set size in bytes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024
