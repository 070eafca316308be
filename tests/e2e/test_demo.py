"""waybill demo."""

import os
import re
import subprocess

import pytest

from support import fetch, get_binary_path, make_temp_directory
from support.background_process import BackgroundProcess


def test_demo_exchanges_order_and_cleans_up():
    directory = make_temp_directory("demo")
    with BackgroundProcess(get_binary_path(), "demo", "--exit", cwd=directory,
                           env={**os.environ, "TMPDIR": str(directory)}) as demo:
        demo.wait("The order arrived intact")
        assert demo.finish() == 0
    assert demo.get_lines_after("state") == ["completed", "completed"]
    assert len(demo.get_lines_after("TIME")) == 2 and len(demo.get_lines_after("  MIC")) == 2
    assert not list(directory.iterdir())


def test_demo_keeps_running_and_suggested_commands_work():
    directory = make_temp_directory("demo")
    with BackgroundProcess(get_binary_path(), "demo", env={**os.environ, "TMPDIR": str(directory)}) as demo:
        try:
            demo.wait(f"  {get_binary_path()} audit list")
            globex_exports, listen, acme_exports, send, audit = (
                line for line in demo.lines if line.startswith(("  export", f"  {get_binary_path()}")))
            for script, expected in [(f"{acme_exports}\n{send} &&\n{audit}", "PO-4500017"),
                                     (f"{globex_exports}\n{listen} --count 1", "<PurchaseOrder")]:
                result = subprocess.run(["sh", "-c", script], capture_output=True, text=True, timeout=120)
                assert result.returncode == 0 and expected in result.stdout, result
        finally:
            status = demo.terminate()
    assert status == 0 and not list(directory.iterdir())
    with pytest.raises(ConnectionError):
        fetch("GET", re.search(r"http://\S+", acme_exports)[0] + "/healthz")
