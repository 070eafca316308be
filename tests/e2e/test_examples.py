"""docs/examples, against the installed library and two gateways."""

import subprocess
import sys

import pytest

from support import ROOT, GatewayPair, get_binary_path, make_temp_directory
from support.background_process import BackgroundProcess, make_client_env

EXAMPLES = ROOT / "docs/examples"


def run_command(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)


@pytest.fixture(scope="module")
def installed():
    prefix = make_temp_directory("installed")
    for step in (["--install", get_binary_path().parent, "--prefix", prefix],
                 [EXAMPLES / "cpp", "-B", prefix / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}"],
                 ["--build", prefix / "build"]):
        result = run_command("cmake", *step)
        assert result.returncode == 0, result.stdout + result.stderr
    return prefix


@pytest.fixture(scope="module")
def pair():
    with GatewayPair() as instance:
        yield instance.apply(operations={"Orders/1.0/Quote": {"type": "sync", "timeout": "2m"}})


def test_the_program_is_installed_and_the_headers_need_no_other_library(installed):
    assert run_command(installed / "bin/waybill", "--version").stdout.startswith("waybill ")
    headers = "".join(path.read_text() for path in (installed / "include").rglob("*.hpp"))
    assert "class Sender" in headers
    assert not any(f"#include <{name}" in headers for name in ("boost", "curl", "openssl", "fmt", "libxml"))


@pytest.mark.parametrize("language", ["cpp", "python", "curl"])
def test_an_initiator_gets_its_quote_from_a_responder(pair, installed, language):
    def get_example_command(role):
        return {"cpp": [installed / "build" / role],
                "python": [sys.executable, "-B", EXAMPLES / f"python/{role}.py"],
                "curl": [EXAMPLES / f"curl/{role}.sh"]}[language]

    with BackgroundProcess(*get_example_command("responder"), env=make_client_env(pair.globex)) as responder:
        result = run_command(*get_example_command("initiator"), "globex", "400 bearings & more",
                             env=make_client_env(pair.acme))
        assert result.returncode == 0, (result, responder.lines)
        assert result.stdout == "Quote for 400 bearings & more: 3.85 EUR\n"
        pair.globex.wait_for_state(pair.globex.list_conversations(limit=1)[0], "completed")
        # Also ends the pull of a curl that outlives its script.
        pair.globex.request("DELETE", "/v1/listeners/sales", discard="true").expect(204)
        assert responder.finish() != 0
    assert run_command(*get_example_command("initiator"), "nobody", "400 bearings",
                       env=make_client_env(pair.acme)).returncode != 0
