"""`partner test` reports the first failing step and its fix."""

import json

from support import (Reply, get_identity, get_tls_identity, make_agreement, make_as2_send, make_config, make_https_send,
                     make_partner, reserve_port)
from support.file_servers import Sshd, Vsftpd
from support.mail_servers import Dovecot, SmtpServer
from support.partner_fixture import PartnerFixture


def run_partner_test(gateway, name, *options, direction="sending"):
    result = gateway.cli("partner", "test", name, "--json", *options, check=False)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    return [step for step in report["steps"] if direction in step["subject"]]


def summarize_steps(steps):
    return [(step["step"], step["result"]) for step in steps]


def test_first_failing_stage_is_reported(pair, start_server):
    def require_bearer_token(request):
        return Reply(405 if request.headers.get("Authorization") == "Bearer right" else 401)

    tls = get_tls_identity()
    good, plain = start_server(default=require_bearer_token, tls=tls), start_server()
    stale, misnamed = get_identity("stale", "ec", (-9, -1), for_loopback=True), get_identity("misnamed", "ec")
    faults = {
        # A label of this length cannot be put in a query, so no name server is asked.
        "lookup": (make_as2_send(f"https://{'x' * 64}.invalid/as2"), "name lookup", "spelling of url"),
        "closed": (make_as2_send(f"https://127.0.0.1:{reserve_port()}/as2"), "connection", "check the port"),
        "untrusted": (make_as2_send(good.url, trust=None), "TLS", "name that file in trust"),
        "stale": (make_as2_send(start_server(tls=stale).url, trust=str(stale.certificate)), "TLS", "renew"),
        "misnamed": (make_as2_send(start_server(tls=misnamed).url, trust=str(misnamed.certificate)),
                     "TLS", "host name"),
        "plain": (make_as2_send(plain.url.replace("http:", "https:")), "TLS", "scheme and the port"),
        "nologin": (make_https_send(good.url), "login", "ask the partner for a login"),
        "badlogin": (make_https_send(good.url, bearer_token="wrong"), "login", "check user and password"),
        "expired": (make_as2_send(good.url, bearer_token="right"), "certificates", "next certificate"),
    }
    certificates = {name: [get_identity("globex").to_certificate_config()] for name in [*faults, "fine"]}
    certificates["expired"] = [get_identity("expired", valid_days=(-9, -1)).to_certificate_config()]
    pair.acme.apply(make_config(
        *(make_agreement("acme", name, send, receive=None) for name, (send, _, _) in faults.items()),
        make_agreement("acme", "fine", make_as2_send(good.url, bearer_token="right"), receive=None),
        partners={"idle": {"as2_id": "IDLE"},
                  **{name: {"as2_id": name, "certificates": item} for name, item in certificates.items()}}))

    for name, (_, stage, fix) in faults.items():
        *before, last = run_partner_test(pair.acme, name, "--send")
        assert (last["step"], last["result"]) == (stage, "failed") and fix in last["fix"], last
        assert all(step["result"] == "passed" for step in before), before
    assert summarize_steps(run_partner_test(pair.acme, "fine")) == [
        (step, "passed") for step in ("name lookup", "connection", "TLS", "login", "certificates", "certificates")]
    assert {request.method for request in good.requests} == {"GET"} and pair.acme.list_conversations() == []

    result = pair.acme.cli("partner", "test", "closed", check=False)
    assert "connection refused" in result.stdout and "failed at connection; check the port" in result.stderr
    assert "no agreement" in pair.acme.cli("partner", "test", "idle", check=False).stdout
    assert "no partner" in pair.acme.cli("partner", "test", "nobody", check=False).stderr


def test_document_is_sent_only_with_send_option(pair, start_server):
    pair.apply()
    assert "document" not in dict(summarize_steps(run_partner_test(pair.acme, "globex"))) \
        and pair.globex.list_conversations() == []
    assert summarize_steps(run_partner_test(pair.acme, "globex", "--send"))[-1] == ("document", "passed")
    assert pair.globex.inbox.wait("RESPONDER.REQUEST").fields["fileName"] == "waybill-test.txt"

    outdated = make_partner("globex", certificates=[get_identity("initech").to_certificate_config(),
                                                    get_identity("globex").to_certificate_config()])
    pair.acme.apply({**pair.make_config(pair.acme), "partners": {"globex": outdated}})
    last = run_partner_test(pair.acme, "globex", "--send")[-1]
    assert last["result"] == "failed" and "current certificate" in last["fix"]

    pair.acme.apply(pair.make_config(pair.acme, "https", {"password": "wrong"}))
    assert ("login", "unchecked") in summarize_steps(run_partner_test(pair.acme, "globex"))
    assert "check user and password" in run_partner_test(pair.acme, "globex", "--send")[-1]["fix"]

    pair.acme.apply(
        make_config(make_agreement("acme", "globex", make_https_send(start_server(default=Reply(500)).url, tls="off"))))
    assert "answered 500" in run_partner_test(pair.acme, "globex", "--send")[-1]["detail"]
    assert pair.acme.list_conversations()[0]["state"] == "cancelled"


def test_file_servers_and_mailboxes(pair):
    partner_fixture = PartnerFixture(pair.acme)
    addresses = {"host": {"email": "edi@acme.example"}, "partner": {"email": "edi@globex.example"}}

    def get_last_step(send=None, receive=None, *options):
        partner_fixture.apply_agreement(send, [receive] if receive else [], **addresses)
        *before, last = run_partner_test(pair.acme, partner_fixture.partner, *options, direction="sending" if send
                                         else "receiving")
        assert all(step["result"] == "passed" for step in before), before
        return last["step"], last["result"]

    with Vsftpd() as ftp, Sshd() as ssh, Dovecot() as dovecot, SmtpServer(dovecot) as smtp:
        for server in (ftp, ssh):
            directory = server.create_directory()
            assert get_last_step(None, server.make_poll_config(directory, every="1h")) == ("login", "passed")
            assert get_last_step(server.make_send_config(directory)) == ("login", "passed") \
                and not any(directory.iterdir())
            assert get_last_step(server.make_send_config(directory, user="nobody-at-all")) == ("login", "failed")
            assert get_last_step(server.make_send_config(directory / "absent")) == ("address", "failed")
            assert get_last_step(server.make_send_config(directory), None, "--send") == ("document", "passed")
            assert [file.name for file in directory.iterdir()] == ["waybill-test.txt"]
        assert get_last_step(ftp.make_send_config(ftp.create_directory(), trust=None)) == ("TLS", "failed")
        assert get_last_step(ssh.make_send_config(ssh.create_directory(),
                                                  host_key="SHA256:" + "A" * 43)) == ("host key", "failed")

        assert get_last_step(smtp.make_send_config()) == ("certificates", "passed") and smtp.mails == []
        assert get_last_step(smtp.make_send_config(password="wrong")) == ("login", "failed")
        assert get_last_step(None,
                             dovecot.make_poll_config("edi@acme.example", every="1h")) == ("certificates", "passed")
        assert get_last_step(None, dovecot.make_poll_config("edi@acme.example", "pop3", password="wrong")) == (
            "login", "failed")
