"""Verifies with strace that a document is synced to disk before it is acknowledged."""

import random
import re
from pathlib import Path

import pytest

from support import GatewayPair, new_id, wait_until
from support.strace import READS, SYNCS, WRITES, Trace

SIZES = {"small": 2_000, "large": 600_000}


@pytest.fixture(scope="module")
def pair():
    """Without TLS, so that the trace shows the plaintext. GLOBEX is traced."""
    with GatewayPair(tls=False) as instance:
        instance.trace = Trace(instance.globex)
        instance.globex.register("erp", "orders")
        yield instance


def find_first_call(calls, description, matches, after=-1):
    found = next((call for call in calls if call.start_line > after and matches(call)), None)
    assert found, f"the trace lacks {description}"
    return found


def find_sync(calls, path, after):
    return find_first_call(calls, f"a sync of {path}", lambda c: c.name in SYNCS and c.target == path and c.succeeded,
                           after.end_line)


def find_wal_syncs(calls, transaction):
    """Returns the COMMIT of the session that stored the document, and the WAL sync that follows it."""
    def is_wal_write(call):
        return call.name in WRITES and "/pg_wal/" in call.target
    statement_read = find_first_call(calls, "the document's statements",
                                     lambda c: c.name in READS and ".s.PGSQL" in c.target and transaction in c.text)
    commit = find_first_call(calls, "COMMIT", lambda c: c.thread == statement_read.thread and c.name in READS
                             and "COMMIT" in c.text, statement_read.start_line - 1)
    logged = find_first_call(calls, "the document in the log", lambda c: is_wal_write(c) and transaction in c.text)
    committed = find_first_call(calls, "the commit in the log", is_wal_write,
                                max(commit.end_line, logged.start_line - 1))
    return commit, [find_sync(calls, committed.target, committed)]


def find_file_syncs(calls):
    """Returns the syncs of the payload file after its last write, and of its two parent directories after its
    rename."""
    move = find_first_call(calls, "the payload's move", lambda c: c.name.startswith("rename")
                           and "/payloads/" in c.text)
    source, destination = re.findall(r'"([^"]*)"', move.text)
    last_write = find_first_call(calls[::-1], "the payload", lambda c: c.name in WRITES
                                 and c.target in (source, destination))
    return [find_sync(calls, last_write.target, last_write),
            *(find_sync(calls, str(directory), move) for directory in Path(destination).parents[:2])]


def check_order(calls, transaction, size, response_write):
    """Asserts the order of the syncs, and returns those that must precede `response_write`."""
    commit, syncs = find_wal_syncs(calls, transaction)
    assert syncs[0].end_line < response_write.start_line, "it was said before the log was synced"
    files = find_file_syncs(calls) if size == "large" else []
    assert all(sync.end_line < commit.end_line for sync in files), "the row was committed before its file was synced"
    return syncs + files


def assert_synced_first(trace, transaction, size, *response_patterns):
    """Each of `response_patterns` selects the first matching write to a TCP socket."""
    def find_response_writes():
        calls = trace.read_calls()
        sent = [call for call in calls if call.name in WRITES and call.target.startswith("TCP")]
        found = [next((call for call in sent if re.search(expected_write, call.text)), None)
                 for expected_write in response_patterns]
        return all(found) and (calls, found)
    calls, found = wait_until(find_response_writes, f"{response_patterns} in the trace")
    for expected_write in found:
        syncs = check_order(calls, transaction, size, expected_write)
    # Negative controls: the check must fail for a write that is too early, and if any one sync is removed.
    with pytest.raises(AssertionError, match="said before"):
        check_order(calls, transaction, size, syncs[0])
    for sync in syncs:
        with pytest.raises(AssertionError):
            check_order([c for c in calls if c.name not in SYNCS or c.target != sync.target], transaction, size,
                        expected_write)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("transport, send, response_patterns", [
    ("as2", {"receipt": "sync"}, ["HTTP/1.1 200", "Disposition: automatic-action"]),
    ("as2", {"receipt": "async"}, ["HTTP/1.1 200", "Disposition: automatic-action"]),
    ("https", {"tls": "off"}, ["HTTP/1.1 200"])], ids=["sync-receipt", "async-receipt", "ezcomm"])
def test_fsync_precedes_mdn(pair, size, transport, send, response_patterns):
    pair.apply(transport=transport, send=send)
    pair.trace.reset()
    sent = pair.acme.send(random.randbytes(SIZES[size]), "globex")
    pair.acme.wait_for_state(sent, "completed")
    assert_synced_first(pair.trace, sent["transactionID"], size, *response_patterns)


@pytest.mark.parametrize("size", SIZES)
def test_fsync_precedes_publish_response(pair, size):
    transaction = new_id()
    pair.trace.reset()
    pair.globex.publish("orders", random.randbytes(SIZES[size]), transactionID=transaction).expect(202)
    assert_synced_first(pair.trace, transaction, size, "HTTP/1.1 202")
