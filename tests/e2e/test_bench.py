"""The benchmarks run and validate their responses. No timing is asserted."""

import subprocess

from support import ROOT, get_binary_path, get_identity, make_agreement, make_config, require


def run_benchmark(*arguments):
    program = get_binary_path().with_name("waybill_bench")
    require(program.is_file(), f"{program} is not built")
    return subprocess.run([program, "--scale", "0.0005", *map(str, arguments)], capture_output=True,
                          text=True, timeout=600)


def run_benchmark_against(url, server_certificate):
    return run_benchmark("--url", url, "--from", "GLOBEX", "--to", "ACME", "--their-certificate", server_certificate,
                         "--certificate", get_identity("globex").certificate, "--key", get_identity("globex").key)


def test_the_scenarios_run():
    result = run_benchmark("audit",
                           "receive", "messaging", "relay", "paths", "large", "edi", "idle", "partners", "endurance",
                           "files", "history")
    assert result.returncode == 0, result.stderr
    assert "of the RSA limit" in result.stdout and "HTTPS, asynchronous reply" in result.stdout


def test_the_bridge_scenarios_run():
    require((ROOT / "tests/brokers/node_modules").is_dir(), "tests/run installs the brokers")
    result = run_benchmark("nats", "stomp", "directory")
    assert result.returncode == 0 and result.stdout.count("across the bridge") == 3, result.stderr


def test_external_server_benchmark_requires_valid_mdns(gateway):
    gateway.apply(make_config(make_agreement("acme", "globex")))
    good = run_benchmark_against(gateway.as2_url, get_identity("acme").certificate)
    assert good.returncode == 0 and "32 connections" in good.stdout, good.stderr
    bad = run_benchmark_against(gateway.as2_url, get_identity("somebody").certificate)
    assert bad.returncode == 1 and "32 connections" not in bad.stdout and "signed by" in bad.stderr


def test_non_loopback_target_is_rejected(gateway):
    # Even if it were accepted, this address would reach only the test's own gateway.
    result = run_benchmark_against(gateway.as2_url.replace("127.0.0.1", "0.0.0.0"), get_identity("acme").certificate)
    assert result.returncode == 1 and "loopback only" in result.stderr
