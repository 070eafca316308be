"""Keys and self-signed certificates, each made once and on first use."""

import datetime
import functools
import ipaddress
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from .environment import make_temp_directory, new_id


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path
    serial: int
    # SHA-256 of the certificate, in lower-case hex.
    fingerprint: str

    def to_key_config(self, **extra):
        """Returns the configuration entry for this certificate and its private key."""
        return {"certificate": str(self.certificate), "key": str(self.key), **extra}

    def to_certificate_config(self, **extra):
        """Returns the trading.yaml entry for this certificate alone."""
        return {"certificate": str(self.certificate), **extra}


@functools.cache
def _get_key_directory():
    return make_temp_directory("keys")


@functools.cache
def get_identity(name, kind="rsa", valid_days=(-2, 365), for_loopback=False, serial=None, subject=None):
    """The same arguments give the same key. `kind` is rsa or ec; `valid_days` count from today."""
    key = rsa.generate_private_key(65537, 2048) if kind == "rsa" else ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(subject) if subject else x509.Name(
        [x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    serial = x509.random_serial_number() >> 96 if serial is None else serial
    start, end = (datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(d) for d in valid_days)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), serial)
    builder = builder.not_valid_before(start).not_valid_after(end)
    if for_loopback:
        names = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    certificate = builder.sign(key, hashes.SHA256())

    stem = new_id(kind)
    created = Identity(_get_key_directory() / f"{stem}.crt", _get_key_directory() / f"{stem}.key", serial,
                       certificate.fingerprint(hashes.SHA256()).hex())
    pem = serialization.Encoding.PEM
    created.certificate.write_bytes(certificate.public_bytes(pem))
    created.key.touch(0o600)
    created.key.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return created


def get_tls_identity(name="loopback"):
    """For a server on 127.0.0.1 or localhost. Test servers use the default `name` unless configured otherwise."""
    return get_identity(name, kind="ec", for_loopback=True)
