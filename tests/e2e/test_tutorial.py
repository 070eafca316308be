"""Runs the shell blocks of docs/tutorial.md in order, with only the port numbers replaced."""

import os
import re
import subprocess

from support import ROOT, get_binary_path, make_temp_directory, reserve_port

# Stops any gateway that is still running when the script exits, for example after a failed command.
CLEANUP_TRAP = "trap 'jobs -pr | xargs -r kill; wait' EXIT\n"
TUTORIAL_PORTS = ("8443", "8080", "9443", "9080")
TIMEOUT_SECONDS = 300


def extract_script():
    """Returns the concatenated `sh` blocks, with each of TUTORIAL_PORTS replaced by a free loopback port."""
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL))
    port_map = {port: str(reserve_port()) for port in TUTORIAL_PORTS}
    return re.sub(rf"\b({'|'.join(TUTORIAL_PORTS)})\b", lambda match: port_map[match[0]], script)


def test_tutorial_delivers_order_and_verifies_signed_mdn():
    bin_directory = make_temp_directory("tutorial-bin")
    (bin_directory / "waybill").symlink_to(get_binary_path())
    working_directory = make_temp_directory("tutorial")
    environment = {**os.environ, "PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}"}

    result = subprocess.run(["bash", "-ec", CLEANUP_TRAP + extract_script()], cwd=working_directory, env=environment,
                            capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=TIMEOUT_SECONDS)

    assert result.returncode == 0, result.stdout + result.stderr
    assert (working_directory / "inbox/order.xml").read_bytes() == (working_directory / "order.xml").read_bytes()
    for event_kind in ("packed", "receipt"):
        assert re.search(rf"^\S*\s+\S+\s+{event_kind}\s", result.stdout, re.MULTILINE), result.stdout
    assert re.search(r"completed.*acme|acme.*completed", result.stdout), result.stdout
    assert re.search(r"^Disposition: .*; processed$", result.stdout, re.MULTILINE), result.stdout
    assert "Received-Content-MIC: " in result.stdout
