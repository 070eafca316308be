"""Digests, ciphers and paddings: supported, flagged as weak, and rejected."""

import pytest

from support import get_identity, make_as2_send, make_host, mime
from support.as2 import (configure_partners, dump_audit_trail, list_event_kinds, send_to_java, wait_for_delivery,
                         wait_for_rejection)

STRONG = [
    *({"sign": digest, "signature_padding": padding}
      for digest in ("sha256", "sha384", "sha512") for padding in ("pkcs1", "pss")),
    *({"encrypt": f"aes{bits}-{mode}", "key_transport": transport}
      for bits in (128, 192, 256) for mode in ("cbc", "gcm") for transport in ("pkcs1", "oaep")),
]
WEAK = [{"sign": "sha1"}, {"encrypt": "3des"}]


def format_case_name(algorithms):
    return "_".join(algorithms.values())


@pytest.fixture(scope="module")
def acme(gateway, jvm):
    partners = {format_case_name(algorithms): {"send": make_as2_send(jvm.get_url(), **algorithms)}
                for algorithms in STRONG + WEAK}
    certificates = [get_identity("globex").to_certificate_config(),
                    get_identity("globex", "ec").to_certificate_config()]
    partners["globex"] = {"send": make_as2_send(jvm.get_url()), "partner": {"certificates": certificates}}
    partners["curved"] = {"host": "elliptic", "send": make_as2_send(jvm.get_url(), sign="sha384"), "receive": None}
    hosts = {"elliptic": make_host("elliptic", keys=[get_identity("elliptic", "ec").to_key_config()])}
    return configure_partners(gateway, partners, hosts=hosts)


@pytest.mark.parametrize("algorithms", STRONG + WEAK, ids=format_case_name)
def test_receives_each_algorithm_and_flags_weak_ones(acme, java, algorithms):
    result = java.send(acme, **algorithms)

    assert (result.disposition, result.mic_matches) == ("processed", "true")
    message = wait_for_delivery(acme, result.sent_id)
    assert message.payload == mime.ORDER
    assert ("weak-algorithm" in list_event_kinds(acme.get_conversation(message))) == (algorithms in WEAK)


@pytest.mark.parametrize("algorithms", STRONG + WEAK, ids=format_case_name)
def test_sends_with_configured_algorithms(acme, java, algorithms):
    _, seen = send_to_java(acme, java, format_case_name(algorithms), fromTp="acme")

    assert seen.sha256 == mime.compute_sha256(mime.ORDER)
    assert (seen.sign, seen.encrypt) == (algorithms.get("sign", "sha256"), algorithms.get("encrypt", "aes256-cbc"))
    assert seen.scheme == ("PSS" if algorithms.get("signature_padding") == "pss" else "RSA")
    assert seen.key_transport == algorithms.get("key_transport", "pkcs1")


def test_signs_with_ecdsa(acme, java):
    java.set_behavior(peer_identity=get_identity("elliptic", "ec"))
    _, seen = send_to_java(acme, java, "curved", fromTp="elliptic")
    assert (seen.scheme, seen.sign) == ("EC", "sha384")


@pytest.mark.parametrize("digest", ["sha256", "sha384", "sha512"])
def test_verifies_ecdsa(acme, java, digest):
    result = java.send(acme, local_identity=get_identity("globex", "ec"), sign=digest)
    assert (result.disposition, result.mic_matches) == ("processed", "true")


@pytest.mark.parametrize("algorithms", [{"sign": "md5"}, {"encrypt": "rc2"}, {"encrypt": "des"}], ids=format_case_name)
def test_rejects_insecure_algorithms_by_name(acme, java, algorithms):
    result = java.send(acme, micalg="sha256", **algorithms)

    assert result.disposition.startswith("processed/error: ")
    assert format_case_name(algorithms) in dump_audit_trail(wait_for_rejection(acme, result.sent_id)).lower()
