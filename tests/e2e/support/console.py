"""Runs the TypeScript programs of tests/console."""

import json
import shutil
import subprocess

from .environment import ROOT, require


def run_program(program, *arguments):
    require((ROOT / "tests/node_modules").is_dir() and shutil.which("chromium"), "tests/run installs the browser")
    result = subprocess.run([ROOT / "tests/console/run", program, *arguments], capture_output=True, text=True,
                            timeout=600)
    assert result.returncode == 0, result.stderr


def run_test_case(gateway, program, test_case, time_zone="UTC", **values):
    """See tests/console/scenario.ts. `values` that are not strings are passed as JSON."""
    values = {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}
    run_program(program, json.dumps({"url": gateway.url, "token": gateway.token, "testCase": test_case,
                                     "timeZone": time_zone, "values": values}))
