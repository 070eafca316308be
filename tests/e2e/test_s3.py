"""Payloads in an S3 bucket, on SeaweedFS."""

import hashlib
import http.client
import random
import re
from urllib.parse import urlencode

import pytest

from support import (Gateway, GatewayPair, Reply, Server, edi, get_identity, make_agreement, make_config, new_id,
                     wait_until)
from support.brokers import DirectoryBus
from support.environment import DEFAULT_TIMEOUT_SECONDS, LOW_MEMORY_ASAN_ENV
from support.s3 import SeaweedFs

MIB = 1 << 20
MARKER_FILE = "waybill-store"


@pytest.fixture(scope="module")
def s3():
    with SeaweedFs() as instance:
        yield instance


def generate_document(size):
    return random.Random(size).randbytes(size)


def compute_digest(body):
    return hashlib.sha256(body).hexdigest()


class S3Proxy(Server):
    """A proxy for the S3 server. A test replaces `interceptor` to substitute or modify responses."""

    def __init__(self, s3):
        super().__init__(default=lambda request: self.interceptor(request))
        self.s3, self.interceptor, self.bucket = s3, self.forward, s3.new_bucket()
        self.settings = s3.get_settings(self.bucket, url=f"{self.url}/{self.bucket}", tls="off")

    def forward(self, request):
        connection = http.client.HTTPConnection("127.0.0.1", self.s3.port)
        connection.request(request.method, f"{request.path}?{urlencode(request.query)}", request.body, request.headers)
        response = connection.getresponse()
        return Reply(response.status, response.read(), {"ETag": response.headers.get("ETag", "")})

    def list_blobs(self):
        return [name for name in self.s3.list_objects(self.bucket) if name != MARKER_FILE]


@pytest.fixture(scope="module")
def proxied_gateway(s3):
    with S3Proxy(s3) as proxy, Gateway(payloads=proxy.settings) as gateway:
        yield proxy, gateway


@pytest.fixture
def harness(proxied_gateway):
    proxy, gateway = proxied_gateway
    subject = new_id("files")
    yield proxy, gateway, subject, gateway.create_listener(subject)
    proxy.interceptor = proxy.forward


def make_s3_error(code, status):
    return Reply(status, f"\n<Error><Code>{code}</Code><Message>not now</Message></Error>".encode())


def test_documents_are_exchanged_between_s3_backed_gateways(s3):
    acme_bucket, globex_bucket = s3.new_bucket(), s3.new_bucket()
    pair = GatewayPair()
    pair.acme.configure(payloads=s3.get_settings(acme_bucket))
    pair.globex.configure(payloads=s3.get_settings(globex_bucket, prefix="edi/live/", region="eu-west-1"))
    with pair:
        acme, globex = pair.apply().acme, pair.globex
        for size in (1000, 256 * 1024 + 1, 16 * MIB + 1):
            body = generate_document(size)
            sent = acme.wait_for_state(acme.send(body, "globex"), "completed")
            assert compute_digest(globex.inbox.wait("RESPONDER.REQUEST",
                                                    sent["transactionID"]).payload) == compute_digest(body)
        for gateway in (acme, globex):
            gateway.cli("audit", "verify")
            wait_until(lambda: not [path for path in (gateway.directory / "data/spool").rglob("*") if path.is_file()])
        assert len(s3.list_objects(acme_bucket)) == 2 + 1 and s3.list_uploads(acme_bucket) == []
        assert all(name.startswith("edi/live/") for name in s3.list_objects(globex_bucket))


def test_large_document_is_uploaded_and_downloaded_in_bounded_memory(s3):
    with Gateway(payloads=s3.get_settings(s3.new_bucket()), env=LOW_MEMORY_ASAN_ENV) as gateway:
        listener, before, body = gateway.create_listener("files"), gateway.get_peak_memory(), generate_document(
            160 * MIB)
        gateway.publish("files", body).expect(202)
        assert compute_digest(listener.wait().payload) == compute_digest(body)
        assert gateway.get_peak_memory() - before < 80 * MIB


def test_nodes_must_share_bucket_and_prefix(s3, postgres):
    bucket = s3.new_bucket()
    common = {"database": postgres.new_database(), "payloads": s3.get_settings(bucket)}
    with Gateway(**common) as first_node, Gateway(**first_node.get_cluster_settings()) as other:
        listener, body = other.create_listener("files"), generate_document(MIB)
        first_node.publish("files", body).expect(202)
        first_node.kill()
        assert listener.wait().payload == body
        first_node.configure(payloads={"prefix": "mine"})
        assert f"{bucket}/mine/ is not the one that the node" in first_node.cli("serve", check=False).stderr


def test_payload_directory_can_be_copied_into_bucket(s3):
    with Gateway() as gateway:
        listener, bucket = gateway.create_listener("files"), s3.new_bucket()
        gateway.publish("files", b"x" * MIB).expect(202)
        gateway.stop()
        gateway.configure(payloads=s3.get_settings(bucket))
        assert "is missing" in gateway.cli("serve", check=False).stderr
        for path in (gateway.directory / "data/payloads").glob("??/*"):
            s3.call("PUT", f"{bucket}/{path.name}", path.read_bytes())
        gateway.start()
        assert listener.wait().payload == b"x" * MIB


def test_unusable_bucket_is_reported_with_server_error(s3, postgres):
    bucket = s3.new_bucket()
    good, gateway = s3.get_settings(bucket), Gateway(database=postgres.new_database())
    for change, expected_error in [({"secret_key": "mistyped"}, "403 SignatureDoesNotMatch"),
                                   ({"access_key": "nobody"}, "403 InvalidAccessKeyId"),
                                   ({"url": good["url"] + "-not"}, "404 NoSuchBucket"),
                                   ({"trust": None}, "certificate"),
                                   ({"trust": str(get_identity("stranger").certificate)}, "certificate"),
                                   ({"url": f"http://127.0.0.1:{s3.port}/{bucket}"}, "in the clear"),
                                   ({"url": good["url"] + "/directory"}, "as `prefix`"),
                                   ({"prefix": "../up"}, "cannot be used here")]:
        gateway.configure(payloads={**good, "prefix": None} if "payloads" in gateway.settings else good)
        gateway.configure(payloads=change)
        result = gateway.cli("serve", check=False)
        assert result.returncode != 0 and expected_error in result.stderr and s3.secret_key not in result.stderr
    gateway.close()
    assert s3.list_objects(bucket) == []


@pytest.mark.parametrize("size, stage, response", [
    (MIB, lambda request: request.method == "PUT", make_s3_error("AccessDenied", 403)),
    (33 * MIB, lambda request: request.query.get("partNumber") == "2", make_s3_error("AccessDenied", 403)),
    (17 * MIB, lambda request: request.method == "POST" and request.body, make_s3_error("InternalError", 200)),
], ids=["whole", "part", "end"])
def test_publish_is_not_acknowledged_when_upload_fails(harness, size, stage, response):
    proxy, gateway, subject, listener = harness
    before, body = proxy.list_blobs(), generate_document(size)
    proxy.interceptor = lambda request: response if stage(request) else proxy.forward(request)
    rejected = gateway.publish(subject, body, transactionID=subject)
    assert rejected.status >= 500 and re.search("AccessDenied: not now|InternalError: not now", rejected.text)
    assert (listener.all(), proxy.list_blobs(), proxy.s3.list_uploads(proxy.bucket)) == ([], before, [])
    gateway.publish(subject, b"small ones go on").expect(202)

    proxy.interceptor = proxy.forward
    gateway.publish(subject, body, transactionID=subject).expect(202)
    gateway.publish(subject, body, transactionID=subject).expect(200)
    assert [compute_digest(m.payload)
            for m in listener.all()] == [compute_digest(b"small ones go on"), compute_digest(body)]
    wait_until(lambda: len(proxy.list_blobs()) == len(before) + 1, "the repeat's object to be removed")


def test_transient_failures_are_retried(harness):
    proxy, gateway, subject, listener = harness
    body, attempt_counts = generate_document(20 * MIB), {}

    def fail_twice(request):
        key = (request.method, str(request.query), request.headers.get("Range"))
        attempt_counts[key] = attempt_counts.get(key, 0) + 1
        return proxy.forward(request) if attempt_counts[key] > 2 else {1: make_s3_error("SlowDown", 503),
                                                                       2: None}[attempt_counts[key]]
    proxy.interceptor = fail_twice
    gateway.publish(subject, body).expect(202)
    assert compute_digest(listener.wait().payload) == compute_digest(body)
    assert len(attempt_counts) > 6 and set(attempt_counts.values()) == {3}


def test_the_signature_covers_each_body(harness):
    proxy, gateway, subject, _ = harness
    proxy.requests.clear()
    gateway.publish(subject, generate_document(17 * MIB)).expect(202)
    assert [request.method for request in proxy.requests] == ["POST", "PUT", "PUT", "POST"]
    for request in proxy.requests:
        assert request.headers["x-amz-content-sha256"] == compute_digest(request.body)
        assert re.search("SignedHeaders=[^ ]*x-amz-content-sha256", request.headers["Authorization"])


def test_the_sets_of_a_large_edi_file_do_not_cost_a_request_each(harness):
    proxy, gateway, *_ = harness
    gateway.apply(make_config(make_agreement("acme", "globex", standard=edi.X12, edi={"acknowledge": "none"}),
                              **edi.make_parties("acme", "globex")))
    inbox, note = gateway.inbox, "MSG*" + "x" * 200
    edi.post(gateway, edi.make_x12(*(edi.make_x12_set("850", n, f"BEG*00*SA*PO{n}**20270102", *[note] * 15)
                                     for n in range(1, 201))))
    wait_until(lambda: gateway.get("/v1/listeners/inbox")["backlog"] == 200, "the file to be split")
    proxy.requests.clear()
    sets = [message.payload for message in inbox.all("RESPONDER.REQUEST")]
    assert [re.findall(rb"PO(\d+)\*", item) for item in sets] == [[b"%d" % n] for n in range(1, 201)]
    assert 0 < len(proxy.requests) < 40


def test_bridge_retries_during_outage_without_parking(s3):
    with S3Proxy(s3) as proxy, DirectoryBus() as bus, Gateway(payloads=proxy.settings, bridges=[bus.get_settings()],
                                                              messaging={"max_attempts": 1}) as gateway:
        gateway.apply(make_config(make_agreement("acme", "globex")))
        proxy.interceptor = lambda request: make_s3_error("Away",
                                                          400) if request.method == "GET" else proxy.forward(request)
        large = edi.post(gateway, generate_document(MIB))
        bus.wait("RESPONDER.REQUEST", transactionID=edi.post(gateway, b"small ones go on"))
        assert proxy.requests[-1].method == "GET"
        proxy.interceptor = proxy.forward
        assert bus.wait("RESPONDER.REQUEST", transactionID=large).body == generate_document(MIB)


def test_missing_or_truncated_object_is_audit_finding_but_outage_is_not(s3):
    with S3Proxy(s3) as proxy, Gateway(payloads=proxy.settings) as gateway:
        gateway.create_listener("files")
        gateway.publish("files", generate_document(MIB)).expect(202)
        [name] = proxy.list_blobs()
        proxy.interceptor = lambda _: make_s3_error("ServiceUnavailable", 503)
        outage = gateway.request("POST", "/v1/audit/verify")
        assert outage.status >= 500 and "503 ServiceUnavailable" in outage.text
        proxy.interceptor = proxy.forward
        s3.call("PUT", f"{proxy.bucket}/{name}", generate_document(MIB)[:-1])
        assert "shorter than what was stored" in gateway.cli("audit", "verify", check=False).stdout
        s3.call("DELETE", f"{proxy.bucket}/{name}")
        assert f"{name} is missing" in gateway.cli("audit", "verify", check=False).stdout


def test_retention_removes_payloads_orphans_and_incomplete_uploads(s3):
    with S3Proxy(s3) as proxy, Gateway(payloads=proxy.settings) as gateway:
        bucket, old = proxy.bucket, "01900000-0000-7000-8000-00000000"
        confirmed_listener, waiting = gateway.create_listener("done"), gateway.create_listener("waiting")
        gateway.publish("waiting", generate_document(MIB)).expect(202)
        [retained] = proxy.list_blobs()
        gateway.publish("done", generate_document(MIB + 1)).expect(202)
        confirmed_listener.wait()
        recent = retained[:-12] + "0" * 12
        for name in (recent, "somebody-elses"):
            s3.call("PUT", f"{bucket}/{name}", b"x")
        # More than one page of a listing.
        s3.call("PUT", f"{bucket}/{old}[0000-1010]", b"x")
        for name in (old + "9999", recent):
            s3.call("POST", f"{bucket}/{name}?uploads=")

        def backdate_listing(request):
            reply = proxy.forward(request)
            if "list-type" in request.query:
                reply.body = re.sub(rf"(<Key>(?!{recent})(?:(?!<Key>).)*<LastModified>)\d+".encode(), rb"\g<1>2020",
                                    reply.body)
            return reply
        proxy.interceptor = backdate_listing
        gateway.configure(retention={"payloads": "1s"})
        gateway.restart()
        wait_until(lambda: proxy.list_blobs() == sorted([retained, recent, "somebody-elses"]), "the others to go",
                   3 * DEFAULT_TIMEOUT_SECONDS)
        wait_until(lambda: s3.list_uploads(bucket) == [recent], "the old upload to be aborted")
        assert waiting.wait().payload == generate_document(MIB)
