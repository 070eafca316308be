"""Tampering with the audit in the database is detected, and the audit still verifies after retention."""

import json
import os
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Gateway, Reply, make_agreement, make_config, make_https_send, new_id, reserve_port, wait_until

LARGE = random.Random(8).randbytes(300_000)


class AuditedGateway(Gateway):
    """A gateway whose database the test can modify directly."""

    def __init__(self, postgres, database=None, **settings):
        self.postgres, self.database = postgres, database or postgres.new_database()
        super().__init__(database=self.database, **settings)

    def sql(self, statement):
        return self.postgres.sql(f"SET search_path = waybill; {statement}", self.database)

    def create_conversation(self, body=b"an order", confirmed=True):
        """The id of a new conversation between private processes."""
        subject = new_id("orders")
        listener = self.create_listener(subject)
        conversation = self.publish(subject, body).expect(202).json()["conversation"]
        if confirmed:
            listener.wait()
        return conversation

    def verify(self, *options):
        """Returns the findings as {id: problem text}, and the summary."""
        result = self.cli("audit", "verify", "--json", *options, check=False)
        *findings, summary = map(json.loads, result.stdout.splitlines())
        assert result.returncode == bool(findings) and summary["intact"] != bool(findings), result.stderr
        named = {}
        for finding in findings:
            named[finding["id"]] = named.get(finding["id"], "") + finding["problem"] + ". "
        return named, summary

    def get_blob_id(self, conversation):
        return self.sql(f"SELECT detail #>> '{{request,document,content,id}}' FROM conversations "
                        f"WHERE id = '{conversation}'")

    def get_payload_path(self, conversation):
        blob = self.get_blob_id(conversation)
        return self.directory / "data/payloads" / blob[-2:] / blob

    def has_conversation(self, conversation):
        return self.request("GET", f"/v1/conversations/{conversation}").status == 200

    def fetch_payload(self, conversation):
        return self.request("GET", f"/v1/conversations/{conversation}/request/payload")


@pytest.fixture
def audited_gateway(postgres):
    with AuditedGateway(postgres) as instance:
        yield instance


ROW, EVENTS = "WHERE id = '{id}'", "WHERE conversation = '{id}'"
TAMPERINGS = {
    f"UPDATE conversations SET partner = 'initech' {ROW}": "its record was changed",
    f"UPDATE conversations SET state = 'failed' {ROW}": "its record was changed",
    f"UPDATE conversations SET transaction_id = 'PO-2' {ROW}": "its record was changed",
    f"UPDATE conversations SET created_at = created_at + '1 us' {ROW}": "its record was changed",
    f"UPDATE conversations SET updated_at = 'infinity', detail = '7' {ROW}": "its record was changed",
    f"UPDATE conversations SET detail = replace(detail::text, 'confirmed', 'lost')::json {ROW}": "record was changed",
    f"UPDATE conversations SET proof = NULL {ROW}": "its record was changed",
    f"UPDATE events SET detail = 'by nobody' {EVENTS} AND position = 2": "event 2 was changed",
    f"UPDATE events SET at = at - interval '1 day' {EVENTS} AND position = 1": "event 1 was changed",
    f"DELETE FROM events {EVENTS} AND position = 2": "event 2 was removed",
    f"DELETE FROM events {EVENTS} AND position > 1": "events 2 to 3 were removed",
    f"INSERT INTO events SELECT conversation, 4, at, kind, detail, link FROM events {EVENTS} AND position = 3":
        "event 4 was changed, or is not the gateway's",
    f"DELETE FROM events {EVENTS}; DELETE FROM conversations {ROW}": "it was removed",
    "UPDATE blobs SET data = 'an offer' WHERE id = '{blob}'": "the payload {blob} was changed",
    "DELETE FROM blobs WHERE id = '{blob}'": "the payload {blob} was removed",
}


def test_verify_reports_exactly_the_tampered_records(audited_gateway):
    tampered_ids = [audited_gateway.create_conversation() for _ in TAMPERINGS]
    untouched, flipped, unlinked = audited_gateway.create_conversation(LARGE), audited_gateway.create_conversation(
        LARGE), audited_gateway.create_conversation(LARGE)
    findings, summary = audited_gateway.verify()
    assert (findings, summary["conversations"]) == ({}, len(TAMPERINGS) + 3)

    expected = {flipped: "was changed", unlinked: "cannot be read"}
    for tampered_id, (statement, problem_text) in zip(tampered_ids, TAMPERINGS.items()):
        names = {"id": tampered_id, "blob": audited_gateway.get_blob_id(tampered_id)}
        audited_gateway.sql(statement.format(**names))
        expected[tampered_id] = problem_text.format(**names)
    audited_gateway.get_payload_path(flipped).write_bytes(LARGE[:-1] + bytes([LARGE[-1] ^ 1]))
    audited_gateway.get_payload_path(unlinked).unlink()

    findings, _ = audited_gateway.verify()
    assert findings.keys() == expected.keys() and untouched not in findings
    assert {tampered_id: problem_text
            for tampered_id, problem_text in findings.items() if expected[tampered_id] not in problem_text} == {}
    assert f"conversation {flipped}: the payload" in audited_gateway.cli("audit", "verify", check=False).stdout


def test_tampering_and_rollback_are_detected_after_later_updates(audited_gateway):
    changed, rolled_back = audited_gateway.create_conversation(confirmed=False), audited_gateway.create_conversation(
        confirmed=False)
    audited_gateway.sql(f"UPDATE conversations SET transaction_id = 'PO-2' WHERE id = '{changed}';"
                        f"CREATE TABLE earlier AS SELECT * FROM conversations WHERE id = '{rolled_back}'")
    for conversation in (changed, rolled_back):
        audited_gateway.cli("cancel", conversation)
    assert audited_gateway.verify()[0] == {changed: "its record was changed before event 2. "}

    audited_gateway.sql(
        f"DELETE FROM events WHERE conversation = '{rolled_back}' AND position > 1; UPDATE conversations c "
        "SET (state, updated_at, detail, proof) = (e.state, e.updated_at, e.detail, e.proof) "
        "FROM earlier e WHERE c.id = e.id")
    assert "event 2 was removed or replaced" in audited_gateway.verify()[0][rolled_back]


def test_admin_log_tampering_is_detected(audited_gateway):
    for _ in range(3):
        audited_gateway.fetch_payload(audited_gateway.create_conversation()).expect(200)
    changed, removed, last = audited_gateway.sql(
        "SELECT number FROM admin_events WHERE action = 'view-payload'").split()
    assert audited_gateway.verify()[0] == {}
    audited_gateway.sql(
        f"UPDATE admin_events SET actor = 'eve' WHERE number = {changed};"
        f"DELETE FROM admin_events WHERE number = {removed};"
        "INSERT INTO admin_events OVERRIDING SYSTEM VALUE SELECT -1, at, actor, address, action, target, "
        f"status, detail, mark FROM admin_events WHERE number = {last}")
    assert {name: problem_text[:14] for name, problem_text in audited_gateway.verify()[0].items()} == {
        changed: "it was changed", removed: "it was removed", "-1": "it was changed"}


def test_checkpoint_tampering_and_truncation_are_detected(audited_gateway):
    def write_checkpoint():
        audited_gateway.create_conversation()
        return audited_gateway.verify()[1]["checkpoint"]

    def get_checkpoint_number(checkpoint):
        return checkpoint.split("@")[0]

    first, _, removed, _, newest = (write_checkpoint() for _ in range(5))
    wait_until(lambda: "the audit is sealed" in audited_gateway.log)
    assert audited_gateway.verify("--checkpoint", newest)[0] == {}
    audited_gateway.stop()
    audited_gateway.sql(f"DELETE FROM checkpoints WHERE number >= {get_checkpoint_number(newest)}")
    audited_gateway.start()
    assert audited_gateway.verify()[0] == {}, "this is the limit that the docs state"
    assert list(audited_gateway.verify("--checkpoint", newest)[0]) == [get_checkpoint_number(newest)]
    replacement = write_checkpoint()
    assert list(audited_gateway.verify("--checkpoint", newest)[0]) == [get_checkpoint_number(newest)]

    # A running node keeps its latest checkpoint number in memory.
    audited_gateway.sql(f"UPDATE checkpoints SET heads = '' WHERE number = {get_checkpoint_number(first)};"
                        "DELETE FROM checkpoints WHERE number IN "
                        f"({get_checkpoint_number(removed)}, {get_checkpoint_number(replacement)})")
    findings, _ = audited_gateway.verify()
    assert {name: problem_text[:14] for name, problem_text in findings.items()} == {
        get_checkpoint_number(first): "it was changed", get_checkpoint_number(removed): "it was removed",
        get_checkpoint_number(replacement): "it was removed"}


def test_nodes_share_one_audit_and_one_key(postgres, audited_gateway):
    wrong_key_node = AuditedGateway(postgres, audited_gateway.database)
    try:
        wrong_key_node.write("other.key", "A" * 43 + "=")
        wrong_key_node.configure(key_file="other.key")
        assert "another key" in wrong_key_node.cli("serve", check=False).stderr
    finally:
        wrong_key_node.close()
    with AuditedGateway(postgres, **audited_gateway.get_cluster_settings()) as second:
        listener = second.create_listener("shared")
        for _ in range(250):
            audited_gateway.publish("shared", b"x").expect(202)
        wait_until(lambda: len(listener.all()) == 250)
        for node in (audited_gateway, second):
            findings, summary = node.verify()
            assert (findings, summary["conversations"]) == ({}, 250)


def test_retention_removes_only_finished_conversations_and_audit_verifies(audited_gateway, start_server):
    partner = start_server(default=Reply())
    audited_gateway.apply(make_config(make_agreement("acme", "globex", make_https_send(partner.url, tls="off")),
                                      make_agreement("acme", "initech",
                                                     make_https_send(f"http://127.0.0.1:{reserve_port()}", tls="off"))))
    small, large, shared, altered = (audited_gateway.create_conversation(body)
                                     for body in (b"small", LARGE, LARGE, b"altered"))
    retained = {audited_gateway.create_conversation(LARGE, confirmed=False): LARGE, audited_gateway.request(
        "POST", f"/v1/conversations/{shared}/resend").expect(202).json()["conversation"]: LARGE,
                audited_gateway.send(b"unsent", "initech")["conversation"]: b"unsent"}
    inbox = audited_gateway.inbox
    unconfirmed = audited_gateway.wait_for_state(audited_gateway.send(b"its response waits", "globex"),
                                                 "completed")["id"]
    retained[unconfirmed] = b"its response waits"
    audited_gateway.sql(f"UPDATE conversations SET host = 'x' WHERE id = '{altered}';"
                        f"INSERT INTO business_keys VALUES ('4711', 'po', '{small}'), ('4712', 'po', '{unconfirmed}')")
    expired_file, shared_file = audited_gateway.get_payload_path(large), audited_gateway.get_payload_path(shared)
    orphan, fresh = (shared_file.with_name(str(uuid.uuid4())[:-2] + shared_file.parent.name) for _ in range(2))
    for file in (orphan, fresh):
        file.write_bytes(b"left by a crash")
    for file in (orphan, shared_file):
        os.utime(file, (1e9, 1e9))

    def assert_retained_data_intact():
        assert {conversation: audited_gateway.fetch_payload(conversation).body for conversation in retained} == retained
        assert list(audited_gateway.verify()[0]) == [altered]

    audited_gateway.configure(retention={"payloads": "1s"})
    audited_gateway.restart()
    wait_until(lambda: all(audited_gateway.fetch_payload(item).status == 404 for item in (small, large))
               and not orphan.exists())
    wait_until(lambda: not expired_file.exists())
    assert audited_gateway.get_conversation(small)["events"] and shared_file.exists() and fresh.exists()
    assert "no longer stored" in audited_gateway.cli("resend", small, check=False).stderr
    assert_retained_data_intact()

    audited_gateway.configure(retention={"records": "1s"})
    audited_gateway.restart()
    wait_until(lambda: not any(map(audited_gateway.has_conversation, (small, large, shared))))
    wait_until(lambda: audited_gateway.sql("SELECT value FROM business_keys") == "4712")
    assert_retained_data_intact()

    assert inbox.wait("INITIATOR.RESPONSE").fields["conversation"] == unconfirmed
    for conversation in retained.keys() - {unconfirmed}:
        audited_gateway.cli("cancel", conversation)

    def is_only_altered_record_left():
        audited_gateway.inbox.pull()
        assert list(audited_gateway.verify()[0]) == [altered]
        return audited_gateway.sql(
            "SELECT (SELECT count(*) FROM conversations), (SELECT count(DISTINCT conversation) "
            "FROM events), (SELECT count(*) FROM blobs), (SELECT count(*) FROM messages)") == "1|1|1|0"

    wait_until(is_only_altered_record_left)
    wait_until(lambda: not shared_file.exists())


def test_verify_passes_during_traffic_and_retention(postgres):
    rng = random.Random(4130)
    with AuditedGateway(postgres, retention={"payloads": "1s", "records": "2s"}) as audited_gateway, \
            ThreadPoolExecutor(1) as pool:
        def generate_traffic():
            first = audited_gateway.create_conversation()
            for _ in range(2000):
                if not audited_gateway.has_conversation(first):
                    return
                conversation = audited_gateway.create_conversation(rng.choice([b"", b"small", LARGE]),
                                                                   confirmed=rng.random() < 0.7)
                audited_gateway.request("POST", f"/v1/conversations/{conversation}/{rng.choice(['cancel', 'resend'])}")
                time.sleep(0.02)
            raise AssertionError("retention removed nothing")

        future = pool.submit(generate_traffic)
        while not future.done():
            assert audited_gateway.verify()[0] == {}
        future.result()


def test_payload_retention_cannot_exceed_record_retention(audited_gateway):
    audited_gateway.configure(retention={"records": "30d", "payloads": "90d"})
    assert "payloads go with their record" in audited_gateway.cli("check", check=False).stderr
