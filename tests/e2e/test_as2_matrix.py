"""Every way to pack a message and ask for a receipt, in both directions, against the Java partner."""

import itertools
from typing import NamedTuple

import pytest

from support import Gateway, make_as2_send, mime
from support.as2 import NO_SECURITY_REQUIRED, configure_partners, send_to_java, wait_for_delivery, wait_for_outcome

# Compressible, and longer than one block of any cipher or one piece of a split octet string.
PAYLOAD = mime.ORDER * 100


class As2Options(NamedTuple):
    sign: str
    encrypt: str
    compress: str | bool
    receipt: str
    signed_receipt: bool

    def __str__(self):
        return "_".join(map(str, self)).lower()

    def list_layers(self):
        present = [self.encrypt != "none", self.compress == "after-signing", self.sign != "none",
                   self.compress == "before-signing"]
        return list(itertools.compress(["encrypted", "compressed", "signed", "compressed"], present))


MATRIX = [
    As2Options(sign, encrypt, compress, *receipt)
    for sign in ("none", "sha256")
    for encrypt in ("none", "aes256-cbc")
    for compress in (False, "before-signing", "after-signing")
    for receipt in (("none", False), ("sync", False), ("sync", True), ("async", False), ("async", True))
    if (sign, compress) != ("none", "after-signing")
]


@pytest.fixture(scope="module", params=["http", "https"])
def acme(request, jvm):
    with Gateway(tls=request.param == "https") as gateway:
        gateway.receipt_url = jvm.get_url("receipts", request.param)
        partners = {str(options): {"send": make_as2_send(jvm.get_url("as2", request.param), **options._asdict())}
                    for options in MATRIX}
        partners["globex"] = {"send": make_as2_send(jvm.get_url("as2", request.param)), "receive": NO_SECURITY_REQUIRED}
        yield configure_partners(gateway, partners)


@pytest.mark.parametrize("options", MATRIX, ids=str)
def test_receives(acme, java, options):
    result = java.send(acme, PAYLOAD, receipt_url=acme.receipt_url, **options._asdict())

    assert result.status == "200"
    assert (result.body_bytes != "0") == (options.receipt == "sync")
    if options.receipt != "none":
        assert (result.disposition, result.mic_matches) == ("processed", "true")
        assert (result["from"], result.to, result.original_id) == (["ACME"], "GLOBEX", result.sent_id)
        assert result["layers"] == (["signed"] if options.signed_receipt else [])
    message = wait_for_delivery(acme, result.sent_id)
    assert message.payload == PAYLOAD
    expected = {"fromTp": "globex", "toTp": "acme", "fileName": "order.edi",
                "contentType": "application/edi-x12", "operationID": "BC/1.0/Notify"}
    assert expected.items() <= message.fields.items()
    acme.wait_for_state(message, "completed")


@pytest.mark.parametrize("options", MATRIX, ids=str)
def test_sends(acme, java, options):
    conversation, seen = send_to_java(acme, java, str(options), PAYLOAD)

    assert seen["layers"] == options.list_layers()
    assert (seen.sha256, seen.file_name) == (mime.compute_sha256(PAYLOAD), "order.edi")
    assert (seen.content_type, seen.transaction) == ("application/edi-x12", conversation["transactionID"])
    assert (seen.receipt, seen.signed_receipt == "true") == (options.receipt, options.signed_receipt)
    assert seen.receipt_status == ("200" if options.receipt == "async" else None)
    assert wait_for_outcome(acme, conversation)["statusCode"] == "200"
