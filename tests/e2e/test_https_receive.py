"""Plain HTTPS from a partner who has only the curl command."""

import subprocess
from urllib.parse import urlencode

import pytest

from support import Reply, get_identity, get_tls_identity, make_agreement, make_config, make_partner, mime, new_id
from support.as2 import list_deliveries, wait_for_delivery

LOGIN = ["--user", "globex:secret-of-globex"]


def make_certificate_options(name):
    return ["--cert", get_identity(name).certificate, "--key", get_identity(name).key]


@pytest.fixture(scope="module")
def acme(gateway):
    gateway.apply(make_config(make_agreement("acme", "globex", operations={"Orders/1.0/Place": {"type": "notify"}}),
                              make_agreement("acme", "initech"),
                              make_agreement("acme", "as2only", receive=[{"transport": "as2"}]),
                              partners={"initech": make_partner("initech", client_certificates=[
                                  get_identity("initech-client").to_certificate_config()])}))
    gateway.inbox.pull()
    return gateway


@pytest.fixture
def curl(acme):
    def post(*options, body=mime.ORDER, path="/EZComm", **query):
        result = subprocess.run(
            ["curl", "--disable", "--silent", "--show-error", "--noproxy", "*", "--data-binary", "@-",
             "--cacert", get_tls_identity().certificate, "--write-out", "%{http_code}", *options,
             f"{acme.public_url}{path}?{urlencode(query)}"], input=body, capture_output=True, check=True)
        return Reply(int(result.stdout[-3:]), result.stdout[:-3])
    return post


@pytest.mark.parametrize("path", ["/EZComm", "/dmz/EZComm"])
def test_a_login_delivers_the_document(acme, curl, path):
    transaction = new_id()
    curl(*LOGIN, "--header", "Content-Type: application/edi-x12", path=path, fromTp="globex", toTp="acme",
         operationID="Orders/1.0/Place", transID=transaction, fileName="März order.edi").expect(200)

    message = wait_for_delivery(acme, transaction)
    assert message.payload == mime.ORDER
    expected = {"fromTp": "globex", "toTp": "acme", "operationID": "Orders/1.0/Place",
                "fileName": "März order.edi", "contentType": "application/edi-x12"}
    assert expected.items() <= message.fields.items()
    assert acme.wait_for_state(message, "completed")["transport"] == "https"


def test_login_without_parameters_uses_defaults(acme, curl):
    body = new_id().encode()
    curl(*LOGIN, body=body).expect(200)
    [message] = [m for m in acme.inbox.all("RESPONDER.REQUEST") if m.payload == body]
    assert (message.fields["fromTp"], message.fields["operationID"]) == ("globex", "BC/1.0/Notify")


def test_headers_override_query_parameters(acme, curl):
    transaction = new_id()
    curl(*LOGIN, "--header", f"transid: {transaction}", "--header", "fileName: ../header.edi",
         transID="ignored", fileName="query.edi").expect(200)
    assert wait_for_delivery(acme, transaction).fields["fileName"] == "header.edi"


def test_client_certificate_identifies_partner(acme, curl):
    transaction = new_id()
    curl(*make_certificate_options("initech-client"), transID=transaction).expect(200)
    assert wait_for_delivery(acme, transaction).fields["fromTp"] == "initech"


def test_partner_name_without_valid_credentials_is_rejected(acme, curl):
    transaction = new_id()
    attempts = [[], ["--user", "globex:wrong"], ["--user", "globex:"], ["--user", "nobody:secret-of-globex"],
                ["--header", "Authorization: Basic !"], make_certificate_options("other"),
                make_certificate_options("globex")]
    replies = [curl(*options, fromTp="globex", transID=transaction).expect(401) for options in attempts]

    assert len({reply.body for reply in replies}) == 1
    assert not list_deliveries(acme, transaction)
    assert "secret-of" not in acme.log + str([acme.get_conversation(c) for c in acme.list_conversations()])


def test_challenge_response_authentication_succeeds(acme, curl):
    assert curl(*LOGIN, "--anyauth").status == 200


def test_partner_cannot_impersonate_another_or_use_other_transport(acme, curl):
    transaction = new_id()
    curl(*LOGIN, fromTp="initech", transID=transaction).expect(403)
    curl(*make_certificate_options("initech-client"), fromTp="globex", transID=transaction).expect(403)
    curl("--user", "as2only:secret-of-as2only", transID=transaction).expect(403)
    assert not list_deliveries(acme, transaction)


def test_retry_is_idempotent_and_different_content_conflicts(acme, curl):
    transaction = new_id()
    curl(*LOGIN, transID=transaction).expect(200)
    curl(*LOGIN, transID=transaction).expect(200)
    curl(*LOGIN, transID=transaction, body=b"other").expect(409)
    curl(*make_certificate_options("initech-client"), transID=transaction, body=b"theirs").expect(200)

    assert [(m.fields["fromTp"], m.payload) for m in list_deliveries(acme, transaction)] == [
        ("globex", mime.ORDER), ("initech", b"theirs")]


def test_an_unknown_operation_is_refused(acme, curl):
    transaction = new_id()
    curl(*LOGIN, operationID="No/1.0/Such", transID=transaction).expect(422)
    assert not list_deliveries(acme, transaction)


def test_a_long_chunked_body_arrives(acme, curl):
    transaction, body = new_id(), mime.ORDER * 40_000
    curl(*LOGIN, "--header", "Transfer-Encoding: chunked", body=body, transID=transaction).expect(200)
    assert wait_for_delivery(acme, transaction).payload == body
