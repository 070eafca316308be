"""Metrics, the log and alerts."""

import email
import email.policy
import json
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support import (Gateway, Reply, fetch, get_identity, make_agreement, make_config, make_host, make_https_send,
                     make_partner, reserve_port, wait_until)
from support.mail_servers import Dovecot, SmtpServer


def get_metrics(gateway):
    """As Prometheus's own parser reads them: {(name, label values in order of their names): value}."""
    text = gateway.request("GET", "/metrics").expect(200).text
    return {(sample.name.removeprefix("waybill_"), *(value for _, value in sorted(sample.labels.items()))):
            sample.value for family in text_string_to_metric_families(text) for sample in family.samples}


def make_rejecting_config(start_server):
    return make_config(make_agreement("acme", "globex",
                                      make_https_send(start_server(default=Reply(404, b"<!here>")).url, tls="off")))


def send_failing_documents(gateway, count):
    sent = [gateway.send(b"an order", "globex") for _ in range(count)]
    return [gateway.wait_for_state(item, "failed")["id"] for item in sent]


def list_alerts(server, kind):
    return [alert for alert in (json.loads(request.body) for request in server.requests) if alert["kind"] == kind]


def test_metrics_and_the_json_log(start_server):
    with Gateway(log="json") as gateway:
        gateway.apply(make_config(
            make_agreement("acme", "globex",
                           make_https_send(start_server(Reply(), Reply(404, b'no "such"\n\xff')).url, tls="off")),
            make_agreement("acme", "initech", make_https_send(f"http://127.0.0.1:{reserve_port()}", tls="off")),
            listeners={f"erp-{number}": {"subject": f"orders.{number}"} for number in range(120)}))
        good = gateway.wait_for_state(gateway.send(b"12345", "globex"), "completed")["id"]
        bad, = send_failing_documents(gateway, 1)
        gateway.send(b"", "initech")
        gateway.publish("orders.119", b"").expect(202)

        seen = get_metrics(gateway)
        assert {key: seen.get(key) for key in EXPECTED} == EXPECTED
        assert seen["commit_duration_seconds_count", ] >= 6
        assert sum(key[0] == "listener_backlog_messages" for key in seen) == 101
        assert 364 < (seen["certificate_expiry_timestamp_seconds", "globex", "partner"] - time.time()) / 86400 < 365
        assert fetch("GET", f"{gateway.url}/metrics").status == 401
        assert fetch("GET", f"{gateway.public_url}/metrics").status == 404

        lines = [json.loads(line) for line in gateway.restart().log.splitlines()]
        assert all({"time", "level", "message"} <= line.keys() for line in lines)
        assert [(line["to"], line["attempt"]) for line in lines if line.get("conversation") == good] == [
            ("globex", "1")]
        assert {"level": "warning", "state": "failed", "code": "404"}.items() <= [
            line for line in lines if line.get("conversation") == bad][-1].items()


EXPECTED = {
    ("conversations_started_total", "initiator", "https"): 3,
    ("conversations_started_total", "private", "none"): 1,
    ("conversations_ended_total", "initiator", "completed", "https"): 1,
    ("conversations_ended_total", "initiator", "failed", "https"): 1,
    ("conversation_duration_seconds_count",): 2,
    ("request_bytes_total", "initiator", "https"): 13,
    ("failures_total", "404"): 1,
    ("events_total", "sent"): 1,
    ("outbox_jobs", "initech"): 1,
    ("listener_backlog_messages", "erp-119"): 1,
    ("unclaimed_messages",): 3,
    ("database_up",): 1,
}


def test_alerts_survive_webhook_outage_and_restart_and_are_grouped(start_server):
    port = reserve_port()
    webhook = {"url": f"http://127.0.0.1:{port}/hook/s3cret", "tls": "off", "bearer_token": "t0ken"}
    with Gateway(alerts={"webhook": webhook, "every": "200ms"}) as gateway:
        gateway.apply(make_rejecting_config(start_server))
        failed = send_failing_documents(gateway, 40)
        wait_until(lambda: "an alert is not sent yet" in gateway.log)
        gateway.stop()
        hook = start_server(Reply(500), port=port)
        gateway.start()
        wait_until(lambda: get_metrics(gateway).get(("alerts_total", "webhook", "sent")))

        rejected, alert = list_alerts(hook, "failures")
        group, = alert["failures"]
        assert (rejected["count"], alert["count"], group["count"], group["statusCode"]) == (40, 40, 40, 404)
        assert {example["conversation"] for example in group["examples"]} < set(failed)
        assert alert["text"].startswith("Waybill BC-ACME: 40 failures") and "<" not in alert["text"]
        assert hook.requests[0].headers["Authorization"] == "Bearer t0ken"
        assert "s3cret" not in gateway.log and "t0ken" not in gateway.log
        # The tap does not consume the messages of private processes.
        assert len(gateway.inbox.all("ERROR")) == 40

        gateway.configure(alerts=None)
        assert "waybill.alerts" not in gateway.restart().cli("listeners").stdout


def test_mail_goes_once_while_the_webhook_is_down(start_server):
    with Dovecot() as dovecot, SmtpServer(dovecot) as smtp:
        relay = smtp.make_send_config(transport=None, retry=None, to="ops@acme.example",
                                      **{"from": "waybill@acme.example"})
        with Gateway(alerts={"mail": relay, "webhook": {"url": start_server(default=Reply(503)).url, "tls": "off"},
                             "every": "200ms"}) as gateway:
            smtp.replies.append("451 try later")
            gateway.apply(make_rejecting_config(start_server))
            failed, = send_failing_documents(gateway, 1)
            wait_until(lambda: smtp.mails and get_metrics(gateway).get(("alerts_total", "webhook", "failed"), 0) > 5)
    mail, = (email.message_from_bytes(item, policy=email.policy.default)
             for item in smtp.list_mails_to("ops@acme.example"))
    assert mail["Subject"] == "Waybill BC-ACME: 1 failure" and mail["Auto-Submitted"] == "auto-generated"
    assert "statusCode 404, from acme to globex" in mail.get_content() and failed in mail.get_content()


def test_an_overdue_acknowledgment_is_an_alert(start_server):
    hook = start_server()
    with Gateway(alerts={"webhook": {"url": hook.url, "tls": "off"}, "every": "200ms"}) as gateway:
        gateway.apply(make_config(
            make_agreement("acme", "globex", make_https_send(start_server().url, tls="off"), standard="EDI-X12",
                           edi={"expect_within": "1s"}),
            hosts={"acme": make_host("acme", x12={"qualifier": "ZZ", "id": "ACME"})},
            partners={"globex": make_partner("globex", x12={"qualifier": "ZZ", "id": "GLOBEX"})}))
        order = b"ST*850*0001~BEG*00*SA*4711**20270601~SE*3*0001~"
        gateway.publish(gateway.make_subject("INITIATOR.REQUEST", "EDI-X12"), order, toTp="globex").expect(202)
        alert, = wait_until(lambda: list_alerts(hook, "failures"))
    assert [(group["statusCode"], group["toTp"]) for group in alert["failures"]] == [(725, "globex")]


def test_several_nodes_send_each_alert_once(postgres, start_server):
    hook = start_server()
    settings = {"database": postgres.new_database(),
                "alerts": {"webhook": {"url": hook.url, "tls": "off"}, "every": "200ms"}}
    expiring, superseded = (get_identity(name, valid_days=(-2, 10)) for name in ("ending", "succeeded"))
    with Gateway(**settings) as first, Gateway(**settings | first.get_cluster_settings()) as second:
        first.apply({**make_rejecting_config(start_server), "partners": {"globex": make_partner(
            "globex", certificates=[expiring.to_certificate_config()])}, "hosts": {"acme": make_host(
                "acme", keys=[superseded.to_key_config(), get_identity("acme").to_key_config()])}})
        wait_until(lambda: second.get("/v1/node")["revision"] == 1 and list_alerts(hook, "certificates"))
        second.restart()
        for total in (10, 20):
            send_failing_documents(first, 5), send_failing_documents(second, 5)
            wait_until(lambda: sum(alert["count"] for alert in list_alerts(hook, "failures")) >= total)
    assert sum(alert["count"] for alert in list_alerts(hook, "failures")) == 20
    alert, = list_alerts(hook, "certificates")
    assert [(item["owner"], expiring.fingerprint in item["description"]) for item in alert["certificates"]] == [
        ("globex", True)]


@pytest.mark.parametrize("settings, expected_text", [
    ({"alerts": {"every": "1m"}}, "nowhere to go"),
    ({"alerts": {"webhook": {"url": "http://127.0.0.1/hook"}}}, "in the clear"),
    ({"log": "xml"}, "json"),
])
def test_invalid_settings_are_reported(settings, expected_text):
    gateway = Gateway(**settings)
    try:
        assert expected_text in gateway.cli("check", check=False).stderr
    finally:
        gateway.close()
