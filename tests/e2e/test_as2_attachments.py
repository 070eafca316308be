"""Several documents in one AS2 message."""

import pytest

from support import make_as2_send, mime
from support.as2 import configure_partners, list_deliveries, send_to_java

# The last is too large to be kept in the database.
FILES = {"order.edi": mime.ORDER, "empty.txt": b"", "drawing.bin": bytes(range(256)) * 2000}


@pytest.fixture(scope="module")
def acme(gateway, jvm):
    return configure_partners(gateway, {"globex": {"send": make_as2_send(jvm.get_url())}})


def assert_all_arrived(seen):
    assert list(zip(seen["file_name"], seen["sha256"])) == [(n, mime.compute_sha256(c)) for n, c in FILES.items()]


@pytest.mark.parametrize("compress", [False, "before-signing"])
def test_each_attachment_is_delivered_as_separate_message(acme, java, compress):
    result = java.send(acme, FILES, compress=compress)

    assert (result.disposition, result.mic_matches) == ("processed", "true")
    messages = list_deliveries(acme, result.sent_id)
    assert [(m.fields["fileName"], m.payload) for m in messages] == list(FILES.items())
    assert [(m.fields["attachment"], m.fields["attachments"]) for m in messages] == [(n, "3") for n in "123"]
    assert len({m.fields["conversation"] for m in messages}) == 1
    acme.wait_for_state(messages[0], "completed")


@pytest.mark.parametrize("subtype", ["related", "mixed", "form-data"])
def test_a_multipart_body_is_sent_as_attachments(acme, java, subtype):
    kind = 'form-data; name="file"' if subtype == "form-data" else "attachment"
    parts = [mime.make_document(content, headers={"Content-Disposition": f'{kind}; filename="{name}"'})
             for name, content in FILES.items()]
    headers, body = mime.split_entity(mime.make_multipart(f"multipart/{subtype}", parts))

    assert_all_arrived(send_to_java(acme, java, "globex", body, contentType=headers["Content-Type"])[1])


def test_send_together_makes_one_message(acme, java):
    before = {conversation["id"] for conversation in acme.list_conversations()}
    acme.cli("send", *(acme.write(*file) for file in FILES.items()), "--to", "globex", "--together", "--wait")

    [conversation] = [c for c in acme.list_conversations() if c["id"] not in before]
    assert_all_arrived(java.wait_for_message(conversation["request"]["messageID"]))
