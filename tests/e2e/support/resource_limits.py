"""A gateway with memory and CPU time limits, for resource exhaustion tests."""

import contextlib
import os
from pathlib import Path

from .gateway import Gateway

MIB = 1 << 20
MAX_MEMORY_BYTES = 600 * MIB
MAX_CPU_SECONDS = 30


class ResourceLimitedGateway(Gateway):
    """ASan aborts it at MAX_MEMORY_BYTES. The time limit is CPU time, so it is independent of machine load."""

    def __init__(self, **settings):
        options = f"hard_rss_limit_mb={MAX_MEMORY_BYTES // MIB}:quarantine_size_mb=16"
        super().__init__(tls=False, env={"ASAN_OPTIONS": options}, **settings)

    def get_cpu_seconds(self):
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    @contextlib.contextmanager
    def assert_within_limits(self):
        before = self.get_cpu_seconds()
        yield
        assert self.is_ready() and self.get_peak_memory() < MAX_MEMORY_BYTES
        assert self.get_cpu_seconds() - before < MAX_CPU_SECONDS
