"""Traffic both ways over two nodes, while processes are killed, connections cut and disks filled.

CHAOS_SEED and CHAOS_KILLS choose the run; docs/testing.md has the method.
"""

import contextlib
import os
import time

import pytest

from chaos import checks
from chaos.environment import SYNC, SYNC_TIMEOUT, ChaosEnvironment
from chaos.faults import FaultInjector
from chaos.proxy import DOWN, DisconnectRule
from chaos.traffic import Request, Traffic
from support import wait_until
from support.environment import DEFAULT_TIMEOUT_SECONDS

SEED, KILLS = int(os.environ.get("CHAOS_SEED", 4130)), int(os.environ.get("CHAOS_KILLS", 20))


def print_summary(traffic, faults, seconds):
    requests = traffic.acknowledged
    sizes = [len(request.payload) for request in requests]
    redelivery_count = len(traffic.deliveries) - len({delivery.id for delivery in traffic.deliveries})
    print(f"\nseed {SEED}: {faults.kill_count} kills in {seconds:.0f} s")
    for name, count in sorted(faults.count_faults().items()):
        print(f"{count:7} {name}")
    print(f"{len(requests):7} requests acknowledged, {sum(sizes) >> 20} MiB; "
          f"{sum(request.sender == 'acme' for request in requests)} outward, "
          f"{sum(size > 256 << 10 for size in sizes)} large, {sum(request.is_edi for request in requests)} X12")
    print(f"{sum(request.operation == SYNC for request in requests):7} of them synchronous, "
          f"of which {len(checks.get_timed_out_transactions(traffic))} timed out")
    print(f"{len(traffic.deliveries):7} deliveries to listeners, {redelivery_count} of them repeats under the same id")


def test_no_loss_or_duplicates_under_faults():
    with ChaosEnvironment() as environment, contextlib.closing(Traffic(environment, SEED)) as traffic:
        faults, started = FaultInjector(environment, SEED), time.monotonic()
        traffic.start_listening()
        traffic.start_publishing()
        faults.inject_faults(KILLS)
        seconds = time.monotonic() - started
        checks.wait_until_idle(environment, traffic, SYNC_TIMEOUT + 2 * DEFAULT_TIMEOUT_SECONDS)
        print_summary(traffic, faults, seconds)
        found = checks.collect_violations(environment, traffic)
        for kind, cases in found.items():
            print(f"{len(cases):7} FINDINGS: {kind}", *cases[:5], sep="\n")
        assert not list(found)
        requests = traffic.acknowledged
        assert {request.sender for request in requests} > {"acme"}
        assert {request.transaction
                for request in requests if request.operation == SYNC} > checks.get_timed_out_transactions(traffic)
    if environment.mount_error:
        pytest.skip(f"all held, but no disk was filled: {environment.mount_error}")


def test_checks_detect_database_corruption():
    def create_insert_trigger(table, action):
        environment.postgres.sql(f"""
            CREATE FUNCTION waybill.damage_{table}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {action} END $$;
            CREATE TRIGGER damage BEFORE INSERT ON waybill.{table}
            FOR EACH ROW EXECUTE FUNCTION waybill.damage_{table}()""")

    def make_skip_row_sql(transaction):
        return f"""RETURN CASE WHEN NOT EXISTS (SELECT FROM waybill.conversations WHERE id = NEW.conversation
                                                AND transaction_id = '{transaction}') THEN NEW END;"""

    def find_conversations(transaction):
        return environment.nodes[0].list_conversations(transactionID=transaction)

    with ChaosEnvironment() as environment, contextlib.closing(Traffic(environment, SEED)) as traffic:
        create_insert_trigger("conversations", "NEW.key = NULL; NEW.replay_key = NULL; RETURN NEW;")
        create_insert_trigger("deliveries", make_skip_row_sql("lost"))
        create_insert_trigger("jobs", make_skip_row_sql("stuck"))
        environment.public.add_rule(DisconnectRule(DOWN, 0, b"HTTP/1.1 200"))
        traffic.publish(Request("received-twice", "globex", "acme"))
        wait_until(lambda: len(find_conversations("received-twice")) == 2)
        environment.private.add_rule(DisconnectRule(DOWN, 0, b"HTTP/1.1 202"))
        traffic.publish(Request("answered-twice", "acme", "hooli"))
        traffic.publish(Request("stuck", "acme", "globex"))
        traffic.publish(Request("lost", "globex", "acme"))
        traffic.publish(Request("sound", "acme", "initech"))
        traffic.publish(Request("altered", "hooli", "acme"))
        wait_until(lambda: find_conversations("altered") and find_conversations("lost"))
        environment.postgres.sql("""UPDATE waybill.blobs SET data = set_bit(data, 0, 1 - get_bit(data, 0)) WHERE id IN (
                              SELECT payload FROM waybill.messages WHERE fields::text LIKE '%altered%')""")
        traffic.start_listening()
        wait_until(lambda: len({delivery.id for delivery in traffic.deliveries}) == 11)

        found = checks.collect_violations(environment, traffic)
        named = {kind: {case.transaction for case in cases if isinstance(case, Request)}
                 for kind, cases in found.items()}
        assert {kind: names for kind, names in named.items() if names} == {
            "lost": {"lost", "stuck"}, "delivered as new twice": {"received-twice"}, "wrong bytes": {"altered"},
            "no INITIATOR.RESPONSE": {"stuck"}, "several INITIATOR.RESPONSEs": {"answered-twice"}}
        assert {"lost", "stuck"} <= {case["transactionID"] for case in found["never ended"]}
        assert {"audit verify failed", "sequence broken", "left in a queue"} <= found.keys()
