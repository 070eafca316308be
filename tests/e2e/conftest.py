"""Fixtures. A gateway takes a second or two to start, so the tests of one file share it."""

import contextlib

import pytest

pytest.register_assert_rewrite("support")

from support import Gateway, GatewayPair, Postgres, Server  # noqa: E402
from support.java import JavaPartner  # noqa: E402


@pytest.fixture(scope="module")
def gateway():
    """BC-ACME, with no trading configuration yet."""
    with Gateway() as instance:
        yield instance


@pytest.fixture(scope="module")
def pair():
    """BC-ACME and BC-GLOBEX, with default AS2 agreements until `pair.apply` changes them."""
    with GatewayPair() as instance:
        yield instance.apply()


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as instance:
        yield instance


@pytest.fixture(scope="session")
def jvm():
    with contextlib.closing(JavaPartner()) as instance:
        yield instance


@pytest.fixture
def java(jvm):
    """The Java partner, reset to its default behavior. `java.set_behavior` changes it."""
    jvm.set_behavior()
    return jvm


@pytest.fixture(scope="module")
def server():
    """A plain HTTP Server with the same scope as the gateways whose agreements reference it."""
    with Server() as instance:
        yield instance


@pytest.fixture
def start_server():
    """Returns a factory of Servers, which are closed at the end of the test."""
    with contextlib.ExitStack() as servers:
        yield lambda *script, **options: servers.enter_context(Server(*script, **options))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        for open_gateway in Gateway.open:
            report.sections.append((f"log of {open_gateway.name}", "\n".join(open_gateway.log.splitlines()[-40:])))


def pytest_sessionfinish():
    for open_gateway in list(Gateway.open):
        open_gateway.close()
