"""The console's forms save what the admin entered, in Chromium."""

import base64
import datetime
import subprocess
from pathlib import Path

import pytest

from support import (Reply, get_identity, make_agreement, make_as2_send, make_config, make_host, make_https_send,
                     make_partner, make_temp_directory)
from support.console import run_test_case
from support.edi import EDIFACT, X12, make_identities

# Nothing listens on port 1.
AS2_URL = "https://127.0.0.1:1/as2"
LOGIN = {"user": "acme", "password": "stored password"}
SFTP = {"transport": "sftp", "url": "sftp://127.0.0.1:1/in/", "host_key": "SHA256:" + "A" * 43, **LOGIN}


def replace_configuration(gateway, configuration):
    """Unlike `waybill apply`, the API overwrites what an earlier test changed in the console."""
    def inline_files(value):
        if isinstance(value, dict):
            return {key: inline_files(item) for key, item in value.items()}
        if isinstance(value, list):
            return [inline_files(item) for item in value]
        return Path(value).read_text() if str(value).endswith((".crt", ".key")) else value

    gateway.request("PUT", "/v1/trading", inline_files(configuration), discard="true").expect(200)


def apply_agreements(gateway, *agreements, **partner_settings):
    replace_configuration(gateway, make_config(
        *agreements, hosts={"acme": make_host("acme", **make_identities("acme"))},
        partners={"globex": make_partner("globex", **make_identities("globex"), **partner_settings)}))


def get_stored_agreement(gateway):
    return gateway.get("/v1/revisions/latest")["trading"]["agreements"][0]


def test_a_schedule_is_saved_with_its_end(gateway):
    apply_agreements(gateway, make_agreement("acme", "globex", make_as2_send(AS2_URL)))
    run_test_case(gateway, "forms", "saveScheduleEnd")
    assert get_stored_agreement(gateway)["send"]["schedule"] == {"windows": [{"until": "17:30"}]}


def test_changing_a_selector_and_back_loses_nothing(gateway):
    send = make_as2_send("http://127.0.0.1:1/as2", tls="off", sign="sha512", encrypt="aes128-gcm", receipt="async",
                         compress="after-signing", headers={"X-Tenant": "7"}, **LOGIN)
    polled = {**SFTP, "after": "move", "move_to": "done", "pattern": "*.edi", "connections": 2}
    apply_agreements(
        gateway, make_agreement("acme", "globex",
                                send, standard=X12, receive=[{"transport": "as2", "require": ["signed"]}, polled],
                                edi={"acknowledge": "999", "group_version": "005010", "delimiters": {"element": "|"}}),
        make_agreement("acme", "globex", SFTP, receive=None, operations={"Orders/1.0/Quote": {"type": "sync"}}))
    run_test_case(gateway, "forms", "toggleEverySelector")


def test_values_that_no_longer_apply_are_not_saved(gateway):
    apply_agreements(gateway, make_agreement("acme", "globex", make_as2_send(AS2_URL, headers={"X-Tenant": "7"}),
                                             standard=X12, edi={"group_version": "005010"}))
    run_test_case(gateway, "forms", "omitHiddenValues")
    stored = get_stored_agreement(gateway)
    assert stored["standard"] == EDIFACT and not {"send", "edi"} & set(stored)


def test_an_operation_name_may_start_with_another(gateway):
    apply_agreements(gateway, make_agreement("acme", "globex", make_as2_send(AS2_URL),
                                             operations={"Orders/1.0/Quote": {"type": "sync"}}))
    run_test_case(gateway, "forms", "typeOperationNames")
    assert get_stored_agreement(gateway)["operations"] == {
        "Orders/1.0/Quote": {"type": "sync"}, "Orders/1.0/QuoteAck": {}}


def test_an_edited_password_reaches_the_partner_as_typed_and_can_be_removed(gateway, start_server):
    server, password = start_server(), "new ${a} $${b}"
    apply_agreements(gateway, make_agreement("acme", "globex", make_https_send(server.url, tls="off", **LOGIN)))
    run_test_case(gateway, "forms", "editStoredPassword", password=password)
    gateway.wait_for_state(gateway.send(b"an order", "globex"), "completed")
    assert base64.b64decode(server.requests[0].headers["Authorization"].split()[1]).decode() == f"acme:{password}"
    run_test_case(gateway, "forms", "removeStoredPassword")
    assert not {"user", "password"} & set(get_stored_agreement(gateway)["send"])


@pytest.mark.parametrize("time_zone", ["America/Los_Angeles", "Asia/Tokyo"])
def test_certificate_dates_are_those_of_the_configuration(gateway, time_zone):
    dates = {"from": "2020-06-01", "until": str(datetime.date.today() + datetime.timedelta(days=90))}
    apply_agreements(gateway, certificates=[get_identity("globex").to_certificate_config(**dates)])
    run_test_case(gateway, "forms", "showCertificateDates", time_zone, **dates)


def test_a_partner_with_open_work_is_removed_only_after_confirmation(gateway, start_server):
    server = start_server(default=Reply(503))
    apply_agreements(gateway, make_agreement("acme", "globex", make_https_send(server.url, tls="off")))
    sent = gateway.send(b"an order", "globex")
    run_test_case(gateway, "forms", "removePartnerWithOpenWork")
    assert gateway.get_conversation(sent, wait="10s")["state"] in ("cancelled", "failed")


def export_pgp_key(*arguments):
    home = make_temp_directory("gpg")
    home.chmod(0o700)
    command = ["gpg", "--homedir", home, "--batch", "--armor", "--pinentry-mode", "loopback", "--passphrase", ""]
    try:
        subprocess.run([*command, "--quick-generate-key", "acme", "future-default", "default"], check=True)
        return subprocess.run([*command, *arguments], check=True, capture_output=True, text=True).stdout
    finally:
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


def test_every_field_of_the_schema_is_stored_by_the_parser(gateway):
    replace_configuration(gateway, {
        "hosts": {"acme": make_host("acme", email="edi@acme.example", **make_identities("acme"),
                                    pgp_keys=[{"key": export_pgp_key("--export-secret-keys")}])},
        "partners": {"globex": make_partner("globex", email="edi@globex.example", **make_identities("globex"),
                                            pgp_keys=[{"key": export_pgp_key("--export")}])}})
    ftp = {"transport": "ftp", "url": "ftp://127.0.0.1:1/in/", **LOGIN}
    endpoints = [
        ({"transport": "as2", "url": AS2_URL}, {"transport": "as2"}),
        ({"transport": "https", "url": AS2_URL}, {"transport": "https"}), (ftp, ftp),
        (SFTP, {**SFTP, "after": "move", "move_to": "done"}),
        ({"transport": "email", "url": "smtp://127.0.0.1:1", **LOGIN},
         {"transport": "email", "url": "imap://127.0.0.1:1", **LOGIN})]
    agreements = [make_agreement("acme", "globex", send, receive=[receive], standard=standard)
                  for (send, receive), standard in zip(endpoints, [None, X12, EDIFACT, None, None])]
    sample = get_identity("sample")
    run_test_case(gateway, "form_schema", "", agreements=agreements, certificate=sample.certificate.read_text(),
                  key=sample.key.read_text())


def test_a_renamed_party_keeps_its_conversations(gateway, start_server):
    apply_agreements(gateway, make_agreement("acme", "globex", make_https_send(start_server().url, tls="off")))
    sent = gateway.wait_for_state(gateway.send(b"an order", "globex"), "completed")
    run_test_case(gateway, "forms", "renameParty", party="partners/globex", name="globex-eu")
    run_test_case(gateway, "forms", "renameParty", party="hosts/acme", name="acme-eu")
    newest = gateway.list_conversations(partner="globex-eu")[0]
    assert (newest["id"], newest["host"], newest["partner"]) == (sent["id"], "acme-eu", "globex-eu")
