"""An evidence bundle is verified without a gateway, by Waybill and by openssl alone."""

import io
import json
import random
import subprocess
import tarfile

import pytest

from support import (get_binary_path, get_identity, make_agreement, make_as2_send, make_config, make_host, make_partner,
                     make_temp_directory, new_id, wait_until)
from support.mail_servers import Dovecot, SmtpServer

ORDER = b"<order>\n  4711\r\n</order>\r"
LARGE = random.Random(4711).randbytes(400_000)


def export_bundle(gateway, conversation):
    file = make_temp_directory("evidence") / "bundle.tar"
    gateway.cli("evidence", "export", conversation, "-o", file)
    return file


def transfer_and_export(pair, body=ORDER, **fields):
    """The sender's bundle and the receiver's."""
    sent = pair.acme.send(body, "globex", transactionID=new_id("PO $(false)"), fileName="po.xml", **fields)
    pair.acme.wait_for_state(sent, "completed")
    return export_bundle(pair.acme, sent["conversation"]), export_bundle(pair.globex, sent["transactionID"])


def verify_bundle(bundle, *options):
    result = subprocess.run([get_binary_path(), "evidence", "verify", bundle, "--json", *options], cwd=bundle.parent,
                            capture_output=True, text=True)
    report = json.loads(result.stdout or "{}")
    assert result.returncode == (0 if report.get("proven") else 1), result.stderr
    return {**report, "error": result.stderr}


def read_members(bundle):
    with tarfile.open(bundle) as tar:
        return {member.name.split("/", 1)[1]: tar.extractfile(member).read() for member in tar}


def repack_bundle(files):
    """`files` is a list of names and contents."""
    bundle = make_temp_directory("evidence") / "changed.tar"
    with tarfile.open(bundle, "w") as tar:
        for name, content in files:
            member = tarfile.TarInfo(f"evidence/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return bundle


def run_readme_commands(bundle):
    """Each command of its README, with whether it succeeded."""
    subprocess.run(["tar", "-xf", bundle.name], cwd=bundle.parent, check=True)
    readme, = bundle.parent.glob("*/README.txt")
    commands = [line.strip() for line in readme.read_text().splitlines() if line.startswith("    ")]
    return {command: subprocess.run(["sh", "-c", command], cwd=readme.parent, capture_output=True).returncode == 0
            for command in commands}


@pytest.mark.parametrize("body, settings", [
    (ORDER, {}),
    (b"", {"receipt": "async", "sign": "sha512", "signature_padding": "pss", "encrypt": "aes128-gcm"}),
    (LARGE, {"sign": "sha1"}),
    (LARGE, {"compress": "before-signing"}),
    (LARGE, {"compress": "after-signing"}),
], ids=["default", "async", "large", "compressed-before", "compressed-after"])
def test_sender_and_receiver_evidence_verifies(pair, body, settings):
    sent, received = transfer_and_export(pair.apply(send=settings), body)
    for bundle, other, verb in [(sent, "globex", "received"), (received, "acme", "sent")]:
        report = verify_bundle(bundle, "--certificate", get_identity(other).certificate)
        assert report["conclusion"].endswith(f"{get_identity(other).fingerprint} {verb} this document")
        assert {check["result"] for check in report["checks"]} == {"ok"}
        files = read_members(bundle)
        assert files["request/document"] == body
        assert files["request/encrypted-to.pem"] == get_identity("globex").certificate.read_bytes()
        assert not any(b"waybill-frame" in content or b"PRIVATE KEY" in content for content in files.values())
        results = run_readme_commands(bundle)
        assert all(results.values()) and sum("cms -verify" in command for command in results) == 2, results
    assert b" receipt " in read_members(sent)["timeline.txt"]
    for gateway in (pair.acme, pair.globex):
        gateway.cli("audit", "verify")


def test_tampered_bundle_fails_verification(pair):
    pair.apply()
    files, other = read_members(transfer_and_export(pair)[0]), read_members(
        transfer_and_export(pair, b"another order")[0])
    assert verify_bundle(repack_bundle(files.items()))["proven"]

    def copy_other_members(*names):
        return {f"request/{name}": other[f"request/{name}"] for name in names}

    def edit_member(name, old, new):
        assert old in files[name]
        return {name: files[name].replace(old, new)}

    for change, expected_text, is_detected_by_openssl in [
        (edit_member("request/document", b"4711", b"4712"), "not the one whose SHA-256", True),
        (edit_member("request/message.mime", b"4711\r", b"4712\r"), "message's signature does not hold", True),
        (edit_member("request/receipt.mime", b"processed", b"Processed"), "receipt's signature does not hold", True),
        ({"request/receipt-signer.pem": get_identity("initech").certificate.read_bytes()}, "does not hold", True),
        (copy_other_members("receipt.mime", "receipt.p7s"), "for another message", True),
        (copy_other_members("document", "facts.txt"), "holds another document", True),
        (copy_other_members("document", "facts.txt", "message.mime", "message.p7s"), "for another message", True),
        ({"request/receipt.p7s": None}, "is missing", True),
        ({"request/invoice": b"pay"}, "was added", False),
    ]:
        bundle = repack_bundle([(name, content)
                                for name, content in {**files, **change}.items() if content is not None])
        report = verify_bundle(bundle)
        assert report["result"] == "failed" and expected_text in report["conclusion"], (change.keys(), report)
        assert all(run_readme_commands(bundle).values()) != is_detected_by_openssl, change.keys()

    intact_bundle = repack_bundle(files.items())
    assert "not by the certificate given" in verify_bundle(intact_bundle, "--certificate",
                                                           get_identity("acme").certificate)["error"]
    assert "does not belong" in verify_bundle(repack_bundle([*files.items(), ("request/document", b"other")]))["error"]
    for broken in (intact_bundle.read_bytes()[:1000], b"not an archive", b""):
        intact_bundle.write_bytes(broken)
        assert "is no bundle of evidence" in verify_bundle(intact_bundle)["error"]


def test_bundle_contains_certificates_used_at_transfer_time(pair):
    sent = pair.apply().acme.send(ORDER, "globex")
    pair.acme.wait_for_state(sent, "completed")
    pair.acme.apply(make_config(make_agreement("acme", "globex", make_as2_send(pair.globex.as2_url)),
                                hosts={"acme": make_host("initech")}, partners={"globex": make_partner("hooli")}))
    bundle = export_bundle(pair.acme, sent["conversation"])
    assert verify_bundle(bundle, "--certificate", get_identity("globex").certificate)["proven"]
    assert read_members(bundle)["request/message-signer.pem"] == get_identity("acme").certificate.read_bytes()


def test_signed_reply_substitutes_for_mdn(pair):
    pair.apply(operations={"Orders/1.0/Quote": {"type": "sync", "timeout": "60s"}})
    sent = pair.acme.send(ORDER, "globex", operationID="Orders/1.0/Quote")
    request = pair.globex.inbox.wait("RESPONDER.REQUEST", sent["transactionID"])
    pair.globex.publish(pair.globex.make_subject("RESPONDER.RESPONSE"), b"12 EUR", closure=request.fields["closure"])
    pair.acme.wait_for_state(sent, "completed")
    for bundle in (export_bundle(pair.acme, sent["conversation"]), export_bundle(pair.globex, sent["transactionID"])):
        assert verify_bundle(bundle)["proven"] and read_members(bundle)["response/document"] == b"12 EUR"
        assert all(run_readme_commands(bundle).values())


@pytest.mark.parametrize("settings, proven", [
    ({"transport": "https"}, [False, False]),
    ({"send": {"signed_receipt": False}}, [False, True]),
    ({"send": {"receipt": "none"}}, [False, True]),
    ({"send": {"sign": "none"}, "receive": [{"transport": "as2", "require": []}]}, [True, False]),
    ({"send": {"sign": "none", "encrypt": "none"}, "receive": [{"transport": "as2", "require": []}]}, [True, False]),
])
def test_evidence_requires_partner_signature(pair, settings, proven):
    for bundle, expected in zip(transfer_and_export(pair.apply(**settings)), proven):
        report = verify_bundle(bundle)
        assert report["result"] == ("ok" if expected else "not proven"), report
        assert expected or "rests on the gateway's word" in report["error"]
        assert all(run_readme_commands(bundle).values())


def test_mail_with_signed_mdn_verifies(pair):
    def make_party(make, name):
        return {name: make(name, email=f"edi@{name}.example")}

    with Dovecot() as dovecot, SmtpServer(dovecot) as smtp:
        for local_gateway, partner_name in [(pair.acme, "globex"), (pair.globex, "acme")]:
            polling = [dovecot.make_poll_config(f"edi@{local_gateway.name}.example")]
            local_gateway.apply(make_config(
                make_agreement(local_gateway.name, partner_name, smtp.make_send_config(), receive=polling),
                hosts=make_party(make_host, local_gateway.name), partners=make_party(make_partner, partner_name)))
        two = b"--b\r\n\r\none\r\n--b\r\n\r\ntwo\r\n--b--\r\n"
        for bundle in [*transfer_and_export(pair, LARGE),
                       *transfer_and_export(pair, two, contentType="multipart/related; boundary=b")]:
            assert verify_bundle(bundle)["proven"] and all(run_readme_commands(bundle).values())
        for gateway in (pair.acme, pair.globex):
            gateway.cli("audit", "verify")
        pair.apply()


def test_edi_set_evidence_uses_enclosing_file(pair):
    for local_gateway, partner_name in [(pair.acme, "globex"), (pair.globex, "acme")]:
        parties = {name: {"x12": {"qualifier": "ZZ", "id": name.upper()}}
                   for name in (local_gateway.name, partner_name)}
        local_gateway.apply({**pair.make_config(local_gateway, standard="EDI-X12"), "hosts": {
            local_gateway.name: make_host(local_gateway.name, **parties[local_gateway.name])},
                             "partners": {partner_name: make_partner(partner_name, **parties[partner_name])}})
    order = b"ST*850*0001~BEG*00*SA*4711**20270601~SE*3*0001~"
    pair.acme.publish(pair.acme.make_subject("INITIATOR.REQUEST", "EDI-X12"), order, toTp="globex").expect(202)
    conversation_id = pair.globex.inbox.wait("EDI-X12.RESPONDER.REQUEST").fields["conversation"]
    bundle = export_bundle(pair.globex, conversation_id)
    files = read_members(bundle)
    assert verify_bundle(bundle)["proven"]
    assert files["request/document"].startswith(b"ISA") and b"4711" in files["request/document"]
    assert files["timeline.txt"].count(b"Conversation ") == 2 and conversation_id.encode() in files["timeline.txt"]


def test_negative_mdn_does_not_verify_as_delivery(pair):
    pair.apply().acme.apply(pair.make_config(pair.acme, send={"encrypt": "none"}))
    sent = pair.acme.wait_for_state(pair.acme.send(ORDER, "globex"), "failed")
    assert "the receipt is a refusal" in verify_bundle(export_bundle(pair.acme, sent["id"]))["error"]
    rejected = pair.globex.list_conversations(state="failed")[0]
    assert verify_bundle(export_bundle(pair.globex, rejected["id"]))["result"] == "not proven"
    assert "no conversation" in pair.acme.cli("evidence", "export", "PO-0", check=False).stderr


def test_mdn_is_retained_after_payload_expires(pair):
    sent = pair.apply().acme.send(ORDER, "globex")
    pair.acme.inbox.wait("INITIATOR.RESPONSE", sent["transactionID"])
    pair.acme.configure(retention={"payloads": "1s"})
    pair.acme.restart()
    payload = f"/v1/conversations/{sent['conversation']}/request/payload"
    wait_until(lambda: pair.acme.request("GET", payload).status == 404)
    bundle = export_bundle(pair.acme, sent["conversation"])
    report = verify_bundle(bundle)
    assert report["result"] == "not proven" and "request/document" not in read_members(bundle)
    assert any("the receipt is signed by the partner" in check["detail"] for check in report["checks"])
    assert all(run_readme_commands(bundle).values())
    pair.acme.cli("audit", "verify")
