"""Seeds a gateway with every kind of data, and verifies that a restored gateway has all of it.

The data has no deadlines and its certificates last a century, since test_upgrades.py restores old backups of it.
`assert_seed_data` must remain compatible with the results of earlier versions of `seed_gateway`.
"""

import hashlib
import json

import yaml

from .api import Api
from .edi import X12, make_identities, make_order, make_x12, make_x12_set, post, publish
from .environment import wait_until
from .gateway import Gateway
from .http import Reply, Server, fetch
from .keys import get_identity
from .trading import make_agreement, make_as2_send, make_config, make_https_send, make_partner

# Too large for the database, and a few hundred bytes once compressed.
LARGE = b"<line>10 of part 4711</line>\n" * 12000
PASSWORD = "a password of Ada's"


def _get_party_identity(name):
    return get_identity(name, valid_days=(-2, 36500))


def _make_config(globex_url, initech_url, paused=False):
    return make_config(
        make_agreement("acme", "globex", make_as2_send(globex_url, tls="off"), receive=[{"transport": "as2"}]),
        make_agreement("acme", "initech", make_https_send(initech_url, "acme", tls="off"), standard=X12,
                       edi={"expect_within": "100ms"}),
        hosts={"acme": {"as2_id": "ACME",
                        "keys": [_get_party_identity("acme").to_key_config()], **make_identities("acme")}},
        partners={"globex": {"as2_id": "GLOBEX",
                             "certificates": [_get_party_identity("globex").to_certificate_config()], "paused": paused},
                  "initech": make_partner("initech", certificates=[
                      _get_party_identity("initech").to_certificate_config()], **make_identities("initech"))},
        listeners={"erp": {"subject": "AX.BC.BC-ACME.>"}, "billing": {"subject": "invoices.>"}})


def _configure_globex(globex, acme, pems):
    files = {name: str(globex.write(name, pem)) for name, pem in pems.items()}
    globex.apply(make_config(
        make_agreement("globex", "acme", make_as2_send(acme.as2_url), receive=[{"transport": "as2"}]),
        hosts={"globex": {"as2_id": "GLOBEX", "keys": [{"certificate": files["ours.crt"], "key": files["ours.key"]}]}},
        partners={"acme": {"as2_id": "ACME", "certificates": [{"certificate": files["theirs.crt"]}]}}))
    globex.inbox.pull()


def _compute_digest(payload):
    return hashlib.sha256(payload).hexdigest()


def _read_history(acme):
    def summarize_conversation(found):
        payload = acme.request("GET", f"/v1/conversations/{found['id']}/request/payload").expect(200).body
        return {"state": found["state"], "transactionID": found["transactionID"], "payload": _compute_digest(payload),
                "events": [[event["at"], event["kind"]] for event in acme.get_conversation(found)["events"]]}
    return {found["id"]: summarize_conversation(found) for found in acme.list_conversations(limit=100)}


def _verify_audit(acme, *options):
    return json.loads(acme.cli("audit", "verify", "--json", *options).stdout.splitlines()[-1])


def _send_order(acme, initech, po):
    """The control numbers of the interchange and the group, and the conversation, whose 997 is overdue."""
    request = acme.wait_for_state(publish(acme, make_order(po), "initech"), "failed")
    sent = next(item for item in initech.requests if po.encode() in item.body)
    assert sent.headers["Authorization"] == "Basic YWNtZTpzZWNyZXQtb2YtYWNtZQ=="
    isa, gs = (segment.split("*") for segment in sent.body.decode().split("~")[:2])
    return {"interchange": int(isa[13]), "group": int(gs[6]), "conversation": request["id"]}


def seed_gateway(acme):
    """Seeds a running gateway, and returns the JSON-serializable metadata that `assert_seed_data` needs."""
    pems = {"ours.crt": _get_party_identity("globex").certificate.read_text(), "ours.key": _get_party_identity(
        "globex").key.read_text(), "theirs.crt": _get_party_identity("acme").certificate.read_text()}
    with Gateway("globex", tls=False) as globex, Server() as initech, Server(default=Reply(503)) as down:
        acme.apply(_make_config(globex.as2_url, initech.url))
        _configure_globex(globex, acme, pems)
        acme.cli("user", "add", "ada", "--role", "operator", input=PASSWORD)
        token = acme.request("POST", "/v1/tokens", {"name": "grafana", "role": "viewer"}).expect(201).json()["token"]

        acme.wait_for_state(acme.send(b"<order/>", "globex", transactionID="PO-SENT"), "completed")
        for body in (b"<invoice/>", LARGE):
            globex.wait_for_state(globex.send(body, "acme"), "completed")
        interchange = make_x12(make_order("PO-4711"), make_order("PO-4712", 2), sender="INITECH")
        post(acme, interchange, "initech")
        initech.wait()
        envelope = _send_order(acme, initech, "PO-OPEN")
        for body in (b"first", LARGE, b"last"):
            acme.publish("invoices.new", body).expect(202)

        acme.apply(_make_config(down.url, initech.url))
        tried = acme.send(LARGE + b"tried", "globex", transactionID="PO-TRIED")
        down.wait()
        acme.apply(_make_config(down.url, initech.url, paused=True))
        acme.send(b"untried", "globex", transactionID="PO-UNTRIED")
        acme.cli("cancel", acme.send(b"regretted", "globex")["conversation"])
        wait_until(lambda: "attempt-failed" in str(acme.get_conversation(tried)))
        wait_until(lambda: "pending" not in [found["state"] for found in acme.list_conversations(partner="initech")])
        history = _read_history(acme)
    return {"pems": pems, "token": token, "history": history, "envelope": envelope,
            "interchange": interchange.decode(), "checkpoint": _verify_audit(acme)["checkpoint"]}


def _assert_history_and_access(acme, seed_metadata):
    assert _verify_audit(acme, "--checkpoint",
                         seed_metadata["checkpoint"])["conversations"] == len(seed_metadata["history"])
    history = _read_history(acme)
    for name, before in seed_metadata["history"].items():
        # An attempt that was under way may have ended since.
        assert {**history[name], "events": history[name]["events"][:len(before["events"])]} == before
    assert {record["state"] for record in history.values()} == {
        "completed", "cancelled", "pending", "awaiting-confirmation", "failed"}
    assert acme.list_conversations(q="PO-4712") and not acme.list_conversations(q="PO-4713")
    acme.cli("evidence", "export", "PO-SENT", "-o", "sent.tar")
    acme.cli("evidence", "verify", "sent.tar")
    assert Api(acme.url, seed_metadata["token"], acme.installation).list_conversations()
    credentials = json.dumps({"user": "ada", "password": PASSWORD}).encode()
    fetch("POST", f"{acme.url}/v1/session", credentials, {"Waybill-Console": "1"}).expect(200)


def _assert_processing_resumes(acme, seed_metadata, globex, initech):
    billing, erp = acme.create_listener("invoices.>", "billing"), acme.create_listener("AX.BC.BC-ACME.>", "erp")
    assert [message.payload for message in billing.all()] == [b"first", LARGE, b"last"]
    received = [message.payload for message in erp.all("RESPONDER.REQUEST")]
    assert received[:2] == [b"<invoice/>", LARGE] and len(received) == 4

    _configure_globex(globex, acme, seed_metadata["pems"])
    config = yaml.safe_load(acme.cli("export").stdout)
    config["partners"]["globex"]["paused"] = False
    for entry in config["agreements"]:
        entry["send"]["url"] = {"globex": globex.as2_url, "initech": initech.url}[entry["partner"]]
    acme.apply(config)
    for name in ("PO-TRIED", "PO-UNTRIED"):
        assert erp.wait("INITIATOR.RESPONSE", name).fields["statusCode"] == "200"
    assert {message.payload for message in globex.inbox.all("RESPONDER.REQUEST")} == {LARGE + b"tried", b"untried"}
    repeat = acme.publish(acme.make_subject("INITIATOR.REQUEST"), b"<order/>", toTp="globex", transactionID="PO-SENT")
    assert repeat.expect(200).json()["duplicate"]

    envelope = seed_metadata["envelope"]
    assert _send_order(acme, initech, "PO-NEXT")["interchange"] > envelope["interchange"] + 100_000
    acknowledgment = make_x12_set("997", 1, f"AK1*PO*{envelope['group']}", "AK9*A*1*1*1")
    post(acme, make_x12(acknowledgment, code="FA", sender="INITECH", control=1), "initech")
    wait_until(lambda: acme.get_conversation(envelope["conversation"])["state"] == "completed")
    repeated = post(acme, seed_metadata["interchange"].encode(), "initech")
    wait_until(lambda: acme.list_conversations(transactionID=repeated)[0]["state"] in ("completed", "failed"))
    assert len([m for m in erp.all("RESPONDER.REQUEST") if m.fields.get("duplicate") != "true"]) == 4


def assert_seed_data(acme, seed_metadata):
    """Consumes the backlogs and sends the pending documents, so it can run only once per gateway."""
    _assert_history_and_access(acme, seed_metadata)
    acme.cli("resume")
    with Gateway("globex", tls=False) as globex, Server() as initech:
        _assert_processing_resumes(acme, seed_metadata, globex, initech)
    _verify_audit(acme)
