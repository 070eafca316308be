"""A poll whose database stalls for longer than its lease."""

import contextlib
import time

import pytest

from support import Gateway, wait_until
from support.faulty_servers import FaultyFtp
from support.file_fixtures import read_files, write_atomically
from support.partner_fixture import PartnerFixture
from support.stalling_proxy import StallingProxy

LEASE_SECONDS = 7


@pytest.fixture
def stalling_setup(postgres):
    """A partner fixture, its FTP server, and the proxy through which the gateway reaches the database."""
    database = postgres.new_database()
    with contextlib.ExitStack() as stack:
        proxy = stack.enter_context(StallingProxy(postgres.port))
        server = stack.enter_context(FaultyFtp())
        gateway = stack.enter_context(Gateway(database=database.replace(f":{postgres.port}", f":{proxy.port}")))
        stack.callback(proxy.resume)
        yield PartnerFixture(gateway), server, proxy


def test_only_copy_survives_a_database_stall(stalling_setup):
    partner, server, proxy = stalling_setup

    def delete_and_stall(path):
        path.unlink()
        proxy.stall()

    server.after_read = delete_and_stall
    directory = server.create_directory()
    partner.apply_agreement(receive=[server.make_poll_config(directory)])
    write_atomically(directory / "po.txt", b"the only copy")
    assert proxy.stalled.wait(10)
    time.sleep(2 * LEASE_SECONDS + 2)
    proxy.resume()
    partner.gateway.wait_until_ready()
    assert partner.wait_for_files(1) == [("po.txt", b"the only copy")]


def test_poll_that_lost_its_lease_deletes_nothing(stalling_setup, postgres):
    partner, server, _ = stalling_setup
    directory, is_lease_taken = server.create_directory(), []

    def take_lease(path):
        postgres.sql("UPDATE polls SET holder = gen_random_uuid(), held_until = now() + interval '1 hour'",
                     partner.gateway.settings["database"])
        time.sleep(LEASE_SECONDS + 1)
        is_lease_taken.append(True)

    server.after_read = take_lease
    write_atomically(directory / "po.txt", b"order")
    partner.apply_agreement(receive=[server.make_poll_config(directory, after="delete")])
    wait_until(lambda: is_lease_taken, "the lease to expire")
    time.sleep(1)
    assert read_files(directory) == {"po.txt": b"order"} and server.command_counts["DELE"] == 0
