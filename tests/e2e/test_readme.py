"""The README's commands for a gateway of one's own, run as they stand."""

import re
import subprocess

import pytest

from support import ROOT, get_binary_path, make_temp_directory, reserve_port

# Stops the gateway that the block leaves running, also if a command fails.
CLEANUP = "trap 'kill $(jobs -p); wait' EXIT\n"


@pytest.mark.parametrize("has_sample_listener", [False, True])
def test_second_block_trades_an_order_from_a_fresh_init(has_sample_listener):
    script = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    # The default ports may be in use on this machine, and are all that the test changes.
    public_port = reserve_port()
    script = script.replace("init acme", f"init acme --public-port {public_port} --private-port {reserve_port()}")
    script = script.replace(":8443", f":{public_port}")
    if has_sample_listener:
        script = script.replace("\n", "\nsed -i '/^# listeners:/,$ s/^# //' trading.yaml\n", 1)
    directory = make_temp_directory("readme")
    (directory / "build").mkdir()
    (directory / "build/waybill").symlink_to(get_binary_path())

    result = subprocess.run(["bash", "-ec", CLEANUP + script], cwd=directory, capture_output=True, text=True,
                            stdin=subprocess.DEVNULL, timeout=180)

    assert result.returncode == 0, result.stdout + result.stderr
    assert ("+ listeners.erp" in result.stdout) == has_sample_listener
    assert (directory / "acme/order.xml").read_bytes() in [
        path.read_bytes() for path in (directory / "acme/inbox").iterdir()]
    assert len(re.findall(r"completed.*loopback|loopback.*completed", result.stdout)) >= 2
