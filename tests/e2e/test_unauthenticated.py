"""Unauthenticated clients that can reach the public port and know the AS2 names."""

import base64
import contextlib
import http.client
import json
import os
import re
import resource
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from chaos.disk import Disk, get_mount_error
from support import edi, fetch, get_identity, make_agreement, make_config, make_partner, mime, new_id, wait_until
from support.as2 import (NO_SECURITY_REQUIRED, build_request, dump_audit_trail, post, start_post, wait_for_delivery,
                         wait_for_rejection)
from support.resource_limits import MIB, ResourceLimitedGateway
from support.trading import make_login

SECOND_CLIENT_ADDRESS = "127.0.0.2"
FLOOD_PARTNERS = [f"crowd{n}" for n in range(7)]


@pytest.fixture(scope="module")
def acme():
    with ResourceLimitedGateway() as gateway:
        gateway.apply(make_config(
            make_agreement("acme", "globex"), make_agreement("acme", "initech"),
            make_agreement("acme", "lax", receive=NO_SECURITY_REQUIRED, standard=edi.X12),
            *(make_agreement("acme", name) for name in FLOOD_PARTNERS),
            hosts=edi.make_parties("acme")["hosts"],
            partners={**edi.make_parties("acme", "globex", "lax")["partners"],
                      **{name: make_partner_with_globex_key(name) for name in FLOOD_PARTNERS}}))
        gateway.inbox.pull()
        yield gateway


def make_partner_with_globex_key(name):
    return make_partner("globex", as2_id=name.upper(), login=make_login(name))


@pytest.fixture(autouse=True)
def check_resource_limits(acme):
    with acme.assert_within_limits():
        yield


def post_from(address, gateway, path, body, headers):
    """Posts from the source `address`, and returns the HTTP status."""
    connection = http.client.HTTPConnection("127.0.0.1", gateway.public_port, 120, (address, 0))
    with contextlib.closing(connection):
        connection.request("POST", path, body, headers)
        return connection.getresponse().status


def log_in(gateway, user, password, address="127.0.0.1"):
    credentials = base64.b64encode(f"{user}:{password}".encode()).decode()
    return post_from(address, gateway, "/EZComm", new_id(), {"Authorization": f"Basic {credentials}"})


def test_public_port_does_not_serve_private_api(acme):
    calls = [(method.upper(), re.sub(r"{.*?}", "a", path))
             for path, methods in acme.get("/v1/openapi.json")["paths"].items()
             for method in methods if method != "parameters"]
    assert len(calls) > 30
    for method, path in [*calls, ("GET", "/"), ("GET", "/metrics"), ("GET", "/as2/../v1/trading")]:
        reply = fetch(method, acme.public_url + path, headers={"Authorization": f"Bearer {acme.token}"})
        assert (reply.status, reply.text) == (404, "documents are posted to /as2 or /EZComm\n"), path


@pytest.mark.parametrize("address", ["0.0.0.0", "[::]", "192.0.2.1"])
def test_non_loopback_private_port_requires_tls_or_explicit_opt_out(acme, address):
    def check(**tls):
        private = {"listen": f"{address}:1", "admin_token": acme.token, **tls}
        return acme.cli("check", acme.write("other.yaml", {**acme.settings, "private": private}), check=False)

    rejected = check()
    assert rejected.returncode == 1 and "off loopback" in rejected.stderr
    assert check(tls="off").returncode == check(tls={"certificate": "tls.crt", "key": "tls.key"}).returncode == 0


def test_password_guessing_is_throttled_without_partner_lockout(acme):
    assert log_in(acme, **make_login("globex")) == 200
    for user in ("initech", "nobody"):
        statuses = [log_in(acme, user, "a guess") for _ in range(30)]
        assert statuses[:20] == [401] * 20 and statuses.count(429) > 5
    assert log_in(acme, **make_login("initech")) == 429
    assert log_in(acme, **make_login("initech"), address=SECOND_CLIENT_ADDRESS) == 200
    # As behind a proxy, whose address the partner shares.
    assert {log_in(acme, "globex", "a guess") for _ in range(30)} == {401}
    assert log_in(acme, **make_login("globex")) == 200


def test_a_captured_envelope_cannot_be_decrypted_through_an_agreement_without_signatures(acme):
    def post_envelope(envelope):
        return post(acme, mime.make_pkcs7(envelope), {"As2-From": "LAX", "Disposition-Notification-To": None})

    encrypt = ["openssl", "cms", "-encrypt", "-binary", "-aes128", "-outform", "DER", get_identity("acme").certificate]
    captured = subprocess.check_output(encrypt, input=b"the secret price" * 8)
    first = post_envelope(captured).expect(422)
    # The last block is all padding. One of these changes to the block before leaves a valid padding, of one byte.
    altered = [captured[:-17] + bytes([captured[-17] ^ change]) + captured[-16:] for change in range(1, 32)]
    assert {post_envelope(item).text for item in altered} == {"the message could not be decrypted\n"}
    assert post_envelope(captured).text == first.text
    assert "secret price" in dump_audit_trail(wait_for_rejection(acme, first.message_id)) and "secret" not in first.text


def test_idle_connections_do_not_block_partner(acme, java):
    headers, body = build_request(java.pack())
    _, max_open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_open_files, max_open_files))
    with contextlib.ExitStack() as connections:
        for _ in range(min(4096, max_open_files // 3)):
            last = connections.enter_context(socket.create_connection(("127.0.0.1", acme.public_port), 120))
        assert last.recv(1) == b"" and "too many connections" in acme.log
        assert post_from(SECOND_CLIENT_ADDRESS, acme, "/as2", body, headers) == 200
    assert wait_for_delivery(acme, headers["Message-Id"])
    wait_until(lambda: len(os.listdir(f"/proc/{acme.process.pid}/fd")) < 200, "the connections to be closed")


def test_stalled_uploads_do_not_block_partner(acme, java):
    headers, body = build_request(java.pack(bytes(MIB)))
    stalled = {**headers, "Content-Length": 1 << 30, "Expect": "100-continue", "Message-Id": "<stalled>"}
    with contextlib.ExitStack() as connections:
        responses = [connections.enter_context(start_post(acme, stalled)).recv(12) for _ in range(110)]
        assert responses == [b"HTTP/1.1 100"] * 96 + [b"HTTP/1.1 503"] * 14
        assert post_from(SECOND_CLIENT_ADDRESS, acme, "/as2", body, headers) == 200
        assert wait_for_delivery(acme, headers["Message-Id"]).payload == bytes(MIB)
        small = post(acme, java.pack())
        assert wait_for_delivery(acme, small.message_id).payload == mime.ORDER


def test_unverified_messages_use_at_most_half_of_disk(java):
    if get_mount_error():
        pytest.skip(get_mount_error())
    size = 64 * MIB
    with contextlib.closing(Disk(size)) as disk, ResourceLimitedGateway(payloads=str(disk.path)) as gateway:
        gateway.apply(make_config(make_agreement("acme", "globex")))
        gateway.inbox.pull()
        headers, body = build_request(mime.make_multipart("multipart/signed", [bytes(size)]))
        with start_post(gateway, {**headers, "Content-Length": len(body)}) as unauthenticated_connection:
            unauthenticated_connection.sendall(body[:28 * MIB])
            wait_until(lambda: shutil.disk_usage(disk.path).used > 26 * MIB, "the start to be written")
            assert wait_for_delivery(gateway, post(gateway, java.pack(bytes(MIB))).message_id)
            unauthenticated_connection.sendall(body[28 * MIB:36 * MIB])
            assert unauthenticated_connection.recv(12) == b"HTTP/1.1 503"
        assert "not yet verified" in gateway.log
        wait_until(lambda: shutil.disk_usage(disk.path).used < 2 * MIB, "the start to be removed")
        assert wait_for_delivery(gateway, post(gateway, java.pack(bytes(8 * MIB))).message_id)


def test_sign_in_flood_is_rate_limited(acme):
    def sign_in(number):
        body = json.dumps({"user": f"made-up-{number}", "password": "a guess"})
        return fetch("POST", acme.url + "/v1/session", body, {"Waybill-Console": "1"}).json()["detail"]

    with ThreadPoolExecutor(60) as pool:
        responses = list(pool.map(sign_in, range(60)))
    assert sum("too many wrong passwords" in response for response in responses) == 10
    assert any("are being checked" in response for response in responses)


def test_rejection_record_size_is_bounded(acme):
    named = b"\x80\x83\x01\x00\x00" + bytes(1 << 16)
    recipient = b"\x30\x80\x02\x01\x02" + named + b"\x30\x00\x04\x00\0\0"
    content = bytes.fromhex("308006092a864886f70d010701301d06096086480165030401020410") + bytes(16) + b"\x80\x00"
    start = bytes.fromhex("308006092a864886f70d010703a08030800201003180")
    conversation = wait_for_rejection(acme,
                                      post(acme, mime.make_pkcs7(start + recipient + b"\0\0" + content)).message_id)
    assert "encrypted to key identifier" in dump_audit_trail(conversation) \
        and len(dump_audit_trail(conversation)) < 6000
    assert "Message-ID" in post(acme, mime.make_document(),
                                {"Message-Id": "<" * 9000 + "a" + ">" * 9000}).expect(400).text


def test_rejection_flood_is_rate_limited_in_audit_and_log(acme, java):
    def post_unsigned(name):
        return post(acme, mime.make_document(), {"As2-From": name.upper(), "Disposition-Notification-To": None}).status

    def count_logged_rejections(name=""):
        return len(re.findall(f"from={name}.* refused", acme.log))

    with ThreadPoolExecutor(16) as senders:
        assert set(senders.map(post_unsigned, FLOOD_PARTNERS[:1] * 300)) == {400}
        assert 200 <= count_logged_rejections(FLOOD_PARTNERS[0]) == len(
            acme.list_conversations(partner=FLOOD_PARTNERS[0], limit=1000)) < 230
        assert set(senders.map(post_unsigned, FLOOD_PARTNERS[1:] * 200)) == {400}
    assert 1000 <= count_logged_rejections() < 1150 and len(acme.log.splitlines()) < 1300
    assert wait_for_delivery(acme, post(acme, java.pack()).message_id)
