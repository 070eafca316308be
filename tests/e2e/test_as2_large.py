"""A document far larger than the memory that the gateway uses for it."""

import hashlib
import random

import pytest

from support import Gateway, make_as2_send, mime
from support.as2 import configure_partners, send_to_java, wait_for_delivery
from support.environment import LOW_MEMORY_ASAN_ENV

MIB = 1 << 20
SIZE, ALLOWED_GROWTH = 200 * MIB, 50 * MIB


@pytest.fixture(scope="module")
def acme(jvm):
    with Gateway(env=LOW_MEMORY_ASAN_ENV) as gateway:
        jvm.set_behavior()
        configure_partners(gateway, {"globex": {"send": make_as2_send(jvm.get_url(scheme="http"))}})
        jvm.send(gateway)
        send_to_java(gateway, jvm, "globex")
        gateway.memory_limit = gateway.get_peak_memory() + ALLOWED_GROWTH
        yield gateway


@pytest.fixture(scope="module")
def document(acme):
    block, path, digest = random.Random(1).randbytes(MIB - 8), acme.directory / "large.bin", hashlib.sha256()
    with path.open("wb") as file:
        for number in range(SIZE // MIB):
            numbered = b"%08d" % number + block
            file.write(numbered)
            digest.update(numbered)
    return path, digest.hexdigest()


def test_receives_in_bounded_memory(acme, java, document):
    path, digest = document
    result = java.send(acme, path)

    assert (result.disposition, result.mic_matches) == ("processed", "true")
    assert mime.compute_sha256(wait_for_delivery(acme, result.sent_id).payload) == digest
    assert acme.get_peak_memory() < acme.memory_limit


def test_sends_in_bounded_memory(acme, java, document):
    path, digest = document
    _, seen = send_to_java(acme, java, "globex", path.read_bytes())

    assert seen.sha256 == digest
    assert acme.get_peak_memory() < acme.memory_limit


def test_decompresses_in_bounded_memory(acme, java):
    payload = bytes(SIZE // 2)
    result = java.send(acme, payload, compress="before-signing", encrypt="aes256-gcm")

    assert result.disposition == "processed" and wait_for_delivery(acme, result.sent_id)["size"] == len(payload)
    assert acme.get_peak_memory() < acme.memory_limit
