"""Fixtures and helpers for tests against faulty FTP and SFTP servers."""

import os

import pytest

from .environment import wait_until
from .faulty_servers import FaultyFtp, FaultySftp
from .partner_fixture import PartnerFixture

NOT_IMPLEMENTED = "502 Command not implemented."


@pytest.fixture
def partner(gateway):
    """Its agreement is emptied at teardown, so that no poll outlives its server."""
    fixture = PartnerFixture(gateway)
    yield fixture
    fixture.apply_agreement()


@pytest.fixture
def ftp():
    with FaultyFtp() as server:
        yield server


@pytest.fixture(scope="module")
def sshd():
    with FaultySftp() as server:
        yield server


@pytest.fixture
def sftp(sshd):
    sshd.set_faults()
    return sshd


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def write_atomically(path, content, modified=None):
    temporary = path.with_name(".new")
    temporary.write_bytes(content)
    if modified:
        os.utime(temporary, (modified, modified))
    temporary.rename(path)


def wait_for_polls(ftp_server, poll_count=3):
    expected = ftp_server.command_counts["LIST"] + poll_count
    wait_until(lambda: ftp_server.command_counts["LIST"] >= expected, f"{poll_count} more listings")
