"""A database that freezes, fails over, times out or is set up in an unusual way."""

import concurrent.futures
import time

import pytest

from support import Gateway, Postgres, fetch, new_id, wait_until
from support.proxies import DiscardingProxy, PgBouncer

# The 15 s that are documented, and a margin for a busy machine.
MAX_RESPONSE_SECONDS = 20


def replace_port(url, postgres, port):
    return url.replace(f":{postgres.port}/", f":{port}/")


def publish(gateway, transaction=None):
    return gateway.publish("orders", b"order", transactionID=transaction or new_id())


def get_readiness(gateway):
    return fetch("GET", f"{gateway.url}/readyz").status


def assert_unavailable_in_time(gateway):
    """Staggered, so that most publishes queue behind the one that meets the outage."""
    def publish_after(delay):
        time.sleep(delay)
        started = time.monotonic()
        return publish(gateway).status, time.monotonic() - started < MAX_RESPONSE_SECONDS
    with concurrent.futures.ThreadPoolExecutor(12) as pool:
        assert list(pool.map(publish_after, [index / 4 for index in range(12)])) == [(503, True)] * 12


def test_frozen_database_gives_503_is_logged_and_recovers(postgres):
    with Gateway(database=postgres.new_database()) as acme:
        listener = acme.create_listener("orders")
        with postgres.freeze():
            assert_unavailable_in_time(acme)
            assert get_readiness(acme) == 503
            wait_until(lambda: "the database is not available" in acme.log, "the outage to be logged")
        wait_until(lambda: publish(acme, "after-outage").status in (200, 202), "publishing to recover")
        assert listener.wait(transaction="after-outage").payload == b"order"
        assert get_readiness(acme) == 200


def test_sigterm_stops_a_gateway_whose_database_is_frozen(postgres):
    with Gateway(database=postgres.new_database()) as acme, postgres.freeze():
        acme.stop()
        assert "stopping" in acme.log


def test_connections_that_discard_bytes_are_replaced(postgres):
    with DiscardingProxy(postgres.port) as proxy:
        with Gateway(database=replace_port(postgres.new_database(), postgres, proxy.port)) as acme:
            listener = acme.create_listener("orders")
            proxy.discard_traffic()
            assert publish(acme, "T-1").status in (202, 503)
            wait_until(lambda: publish(acme, "T-1").status in (200, 202), "publishing to recover")
            assert len(listener.all(transaction="T-1")) == 1


def test_slow_statement_on_a_live_server_is_waited_for(postgres):
    url = postgres.new_database()
    with Gateway(database=url) as acme:
        acme.create_listener("orders")
        postgres.sql("CREATE FUNCTION delay() RETURNS trigger LANGUAGE plpgsql AS "
                     "'BEGIN PERFORM pg_sleep(7); RETURN NULL; END';"
                     "CREATE TRIGGER delay AFTER INSERT ON waybill.messages EXECUTE FUNCTION delay()", url)
        assert publish(acme).status == 202


def test_multi_host_url_finds_the_primary_and_then_the_promoted_standby():
    with Postgres() as primary, Postgres(primary=primary) as standby:
        url = primary.url.replace("@127.0.0.1:", f"@127.0.0.1:{standby.port},127.0.0.1:")
        with Gateway(database=url) as acme:
            listener = acme.create_listener("orders")
            publish(acme, "before-failover").expect(202)
            acme.cli("backup", "backup.tar")
            wait_until(lambda: standby.sql("SELECT count(*) FROM waybill.messages") == "1", "replication")
            with primary.freeze():
                standby.promote()
                wait_until(lambda: publish(acme, "after-failover").status in (200, 202), "the failover")
                wait_until(lambda: get_readiness(acme) == 200, "readiness")
                assert [m.fields["transactionID"] for m in listener.all()] == ["before-failover", "after-failover"]


def test_readiness_needs_a_commit():
    with Postgres() as server, Gateway(database=server.url) as acme:
        acme.create_listener("orders")
        server.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
        server.sql("SELECT pg_reload_conf()")
        wait_until(lambda: get_readiness(acme) == 503, "a commit to wait for the absent standby")
        assert_unavailable_in_time(acme)
        assert "commits fail" in acme.log
        server.sql("ALTER SYSTEM RESET synchronous_standby_names")
        server.sql("SELECT pg_reload_conf()")
        wait_until(lambda: get_readiness(acme) == 200, "readiness")


@pytest.mark.parametrize("setting", ["lock_timeout", "statement_timeout"])
def test_server_side_timeout_is_transient(postgres, setting):
    url = postgres.new_database()
    postgres.sql(f"ALTER DATABASE {url.rpartition('/')[2]} SET {setting} = '1s'")
    with Gateway(database=url) as acme:
        listener = acme.create_listener("orders")
        with postgres.session(url) as run:
            run("BEGIN; LOCK waybill.messages IN EXCLUSIVE MODE")
            assert publish(acme, "T-1").status == 503
        assert publish(acme, "T-1").status == 202
        assert len(listener.all(transaction="T-1")) == 1


@pytest.mark.parametrize("password, in_url", [("what?now", "what?now"), ("a?b=c&d", "a?b=c&d"), ("a?@/", "a%3F%40%2F")])
def test_password_with_url_delimiters(postgres, password, in_url):
    name = new_id("user").replace("-", "_")
    postgres.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{password}'")
    postgres.sql(f"CREATE DATABASE {name} OWNER {name}")
    with Gateway(database=f"postgresql://{name}:{in_url}@127.0.0.1:{postgres.port}/{name}") as acme:
        acme.create_listener("orders")
        assert publish(acme).status == 202
        acme.cli("backup", "backup.tar")


def test_pgbouncer_in_session_mode_works(postgres):
    with PgBouncer(postgres, "session") as pooler:
        with Gateway(database=replace_port(postgres.new_database(), postgres, pooler.port)) as acme:
            listener = acme.create_listener("orders")
            publish(acme, "T-1").expect(202)
            assert listener.wait(transaction="T-1").payload == b"order"


def get_startup_error(url):
    gateway = Gateway(database=url).start(wait=False)
    try:
        assert gateway.process.wait(30) == 1
        return gateway.log
    finally:
        gateway.kill()
        gateway.close()


def test_pgbouncer_in_transaction_mode_is_rejected_by_name(postgres):
    with PgBouncer(postgres, "transaction") as pooler:
        error = get_startup_error(replace_port(postgres.new_database(), postgres, pooler.port))
    assert "transaction mode" in error and "PgBouncer" in error


def test_server_without_lz4_is_rejected_by_name(postgres):
    """No packaged server lacks lz4, so this test replaces pg_settings with a view that omits it."""
    url = postgres.new_database()
    postgres.sql("SET allow_system_table_mods = on; ALTER VIEW pg_settings RENAME TO real_settings;"
                 "CREATE VIEW pg_catalog.pg_settings AS "
                 "SELECT name, setting, array_remove(enumvals, 'lz4') AS enumvals FROM real_settings", url)
    assert "without lz4" in get_startup_error(url)
