"""Test environment: the binary, the corpus, ports, temporary directories and timeouts."""

import atexit
import os
import random
import shutil
import socket
import tempfile
import time
import uuid
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
# Only a failing test waits this long, so the timeout is generous.
DEFAULT_TIMEOUT_SECONDS = 60
# For memory measurements: stops ASan from retaining freed heap blocks and stack frames.
LOW_MEMORY_ASAN_ENV = {"ASAN_OPTIONS": "quarantine_size_mb=1:detect_stack_use_after_return=0"}

_port_claims = []


def require(condition, reason):
    """Skips the test if `condition` is false. In CI, which must run every test, it fails instead."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def get_binary_path():
    path = Path(os.environ.get("WAYBILL_BIN", ROOT / "build/sanitize/waybill")).resolve()
    assert path.is_file(), f"{path} is not there: run tests/build, or set WAYBILL_BIN"
    return path


def get_corpus_path():
    path = Path(os.environ.get("WAYBILL_CORPUS", ROOT.parent / "shared/corpus"))
    require(path.is_dir(), f"no corpus of other products' files at {path}; set WAYBILL_CORPUS")
    return path


def reserve_port():
    """Returns a loopback port that is reserved until this process exits, even while nothing listens on it.

    It is below the kernel's ephemeral port range. An abstract socket named after the port excludes other test
    processes.
    """
    first_ephemeral = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    for _ in range(1000):
        port = random.SystemRandom().randrange(first_ephemeral // 3, first_ephemeral)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0waybill-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _port_claims.append(claim)
        return port
    raise AssertionError("no free loopback port")


def make_temp_directory(name):
    """Creates a directory that is removed at exit. Unlike pytest's tmp_path, PostgreSQL's user can traverse it."""
    directory = Path(tempfile.mkdtemp(prefix=f"waybill-test-{name}-"))
    directory.chmod(0o711)
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory


def wait_until(probe, description=None, timeout=DEFAULT_TIMEOUT_SECONDS):
    """Polls `probe` until it returns a truthy value, and returns that value. Fails after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    poll_interval = 0.01
    while not (result := probe()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {description or probe}; last saw {result!r}"
        time.sleep(poll_interval)
        poll_interval = min(poll_interval * 1.5, 0.25)
    return result


def new_id(prefix="T"):
    return f"{prefix}-{uuid.uuid4().hex[:12]}"
