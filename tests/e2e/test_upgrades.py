"""The current binary reads the data of each released schema, and migrates it once."""

import contextlib
import json

import pytest

from support import Gateway
from support.schemas import FIXTURE_DIRECTORY, get_migration_digests, get_newest_fixture_path, read_archive_member
from support.seed_data import assert_seed_data

FIXTURES = sorted(FIXTURE_DIRECTORY.glob("schema-*.tar.xz"))
each_fixture = pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)


def restore_fixture(gateway, fixture):
    gateway.cli("restore", gateway.write("backup.tar", read_archive_member(fixture, "backup.tar")))
    return gateway


def test_the_newest_schema_has_a_fixture():
    assert get_newest_fixture_path() in FIXTURES, "run tests/upgrades/record"
    assert [int(name[:4]) for name in get_migration_digests()] == list(range(1, len(get_migration_digests()) + 1))


@each_fixture
def test_no_released_migration_was_edited(fixture):
    released = json.loads(read_archive_member(fixture, "facts.json"))["migrations"]
    assert dict(list(get_migration_digests().items())[:len(released)]) == released, "put the change in a new migration"


@each_fixture
def test_data_of_each_released_schema_is_intact_after_migration(fixture):
    with restore_fixture(Gateway(), fixture) as acme:
        assert_seed_data(acme, json.loads(read_archive_member(fixture, "facts.json")))


@pytest.mark.parametrize("fixture", [None, *FIXTURES[:1]], ids=["empty", "oldest"])
def test_nodes_that_start_at_once_migrate_once(postgres, tmp_path, fixture):
    url = postgres.new_database()
    nodes = [Gateway(database=url, data_dir=str(tmp_path)) for _ in range(4)]
    with contextlib.ExitStack() as stack:
        for node in nodes:
            stack.callback(node.close)
        if fixture:
            restore_fixture(nodes[0], fixture)
        with postgres.session(url) as sql:
            sql("SELECT pg_advisory_lock(4130, 1)")
            for node in nodes:
                node.start(wait=False)
            postgres.wait_for_blocked(url, len(nodes))
        for node in nodes:
            node.wait_until_ready()
        applied = postgres.sql("SELECT number FROM waybill.migrations ORDER BY 1", url).split()
        assert applied == [str(number + 1) for number in range(len(get_migration_digests()))]


def test_failed_migration_is_rolled_back(postgres):
    url = postgres.new_database()
    postgres.sql("CREATE SCHEMA waybill; CREATE TABLE waybill.checkpoints ()", url)
    with contextlib.closing(Gateway(database=url)) as gateway:
        assert '"checkpoints" already exists' in gateway.cli("serve", check=False).stderr
        assert postgres.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'waybill'", url) == "checkpoints"
        postgres.sql("DROP TABLE waybill.checkpoints", url)
        gateway.start()
