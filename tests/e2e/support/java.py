"""Drives the Java AS2 partner of tests/partner, which is GLOBEX to a gateway that is ACME."""

import base64
import fcntl
import os
import shutil
import subprocess
import threading
from pathlib import Path
from urllib.parse import parse_qs, urlencode

from . import mime
from .environment import DEFAULT_TIMEOUT_SECONDS, ROOT, make_temp_directory, new_id, require
from .http import Reply
from .keys import Identity, get_identity, get_tls_identity

JARS = [Path(f"/usr/share/java/{name}.jar")
        for name in ("bcprov", "bcpkix", "bcutil", "bcmail", "javax.mail", "javax.activation")]


def _build_classpath():
    """Compiles the partner if it has changed."""
    require(shutil.which("javac") and all(jar.exists() for jar in JARS),
            "the Java partner needs default-jdk-headless, libbcmail-java and libmail-java")
    sources, classes = sorted((ROOT / "tests/partner").glob("*.java")), ROOT / "build/partner"
    classes.mkdir(parents=True, exist_ok=True)
    path, marker_file = os.pathsep.join(map(str, [classes, *JARS])), classes / "compiled"
    with (classes / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not marker_file.exists() or any(source.stat().st_mtime > marker_file.stat().st_mtime for source in sources):
            subprocess.run(["javac", "-Xlint:all,-path", "-Werror", "-cp", path, "-d", classes, *sources],
                           check=True)
            marker_file.touch()
    return path


def _encode_option(value):
    if isinstance(value, list):
        return [_encode_option(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value)
    return str(value.certificate if isinstance(value, Identity) else value)


class PartnerResult(dict):
    """A response of the Java partner: `result["name"]` lists the values, and `result.name` is the first or None."""

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self.get(name, [None])[0]

    def __missing__(self, name):
        return []


class JavaPartner:
    """Options are named as in an agreement's `send`, plus the following.

    local_identity, peer_identity: an Identity, or a list of them.  attributes, certificates: False omits them.
    signature_name: plain-rsa.  micalg, message_id, receipt_url: values of a message.
    receipt_disposition, receipt_mic, receipt_digest, receipt_id, receipt_signer: values of an MDN.
    status_after_receipt: posts an asynchronous MDN first, and then responds with this HTTP status.
    """

    def __init__(self):
        command = ["java", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms64m", "-Xmx3g", "-cp", _build_classpath(),
                   "Partner", get_tls_identity().certificate]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._lock, self._directory = threading.Lock(), make_temp_directory("partner")
        self._defaults = {"from": "GLOBEX",
                          "to": "ACME", "local_identity": get_identity("globex"), "peer_identity": get_identity("acme"),
                          "sign": "sha256", "encrypt": "aes256-cbc", "receipt": "sync", "signed_receipt": True,
                          "content_type": "application/edi-x12",
                          }
        self._ports = self.set_behavior()

    def close(self):
        self._process.communicate(timeout=DEFAULT_TIMEOUT_SECONDS)

    def _call(self, command, **options):
        options = {"command": command, **self._defaults, **options}
        line = urlencode({name: _encode_option(value) for name, value in options.items()}, doseq=True)
        with self._lock:
            print(line, file=self._process.stdin, flush=True)
            result = PartnerResult(parse_qs(self._process.stdout.readline().strip()))
        assert result and not result.fault, f"the Java partner could not {command}: {result.fault}"
        return result

    def _call_for_bytes(self, command, **options):
        return base64.b64decode(self._call(command, **options).data)

    def _write_files(self, documents):
        if isinstance(documents, Path):
            return documents
        named = documents if isinstance(documents, dict) else {"order.edi": documents}
        directory = self._directory / new_id()
        directory.mkdir()
        for name, content in named.items():
            (directory / name).write_bytes(content)
        return [directory / name for name in named]

    def get_url(self, path="as2", scheme="https"):
        return f"{scheme}://127.0.0.1:{self._ports[scheme][0]}/{path}"

    def set_behavior(self, **options):
        """Sets the options for handling subsequent inbound messages."""
        return self._call("behave", **options)

    def send(self, gateway, documents=mime.ORDER, **options):
        """Posts bytes, a Path, or attachments by name. Returns the MDN fields and the HTTP status."""
        return self._call("send", url=gateway.as2_url, file=self._write_files(documents), **options)

    def wait_for_message(self, message_id):
        return self._call("await", message_id=message_id)

    def pack(self, documents=mime.ORDER, **options):
        """The entity that send() would post, AS2 headers included."""
        return self._call_for_bytes("pack", file=self._write_files(documents), **options)

    def unpack(self, request, **options):
        """Unpacks a Request recorded by a Server, and returns its PartnerResult."""
        return self._call("unpack", data=mime.make_entity(request.body, request.headers), **options)

    def make_mdn(self, request, **options):
        headers, body = mime.split_entity(base64.b64decode(self.unpack(request, **options).data))
        return Reply(200, body, headers)

    def parse_mdn(self, http_message, **options):
        """Parses the MDN in a Reply or a Request, and verifies its signature if it has one."""
        return self._call("read-receipt", data=mime.make_entity(http_message.body, http_message.headers), **options)

    def sign_entity(self, part, micalg="sha-256", eol=b"\r\n", **options):
        headers = {"Content-Type": "application/pkcs7-signature"}
        signature = mime.encode_base64(mime.make_entity(self._call_for_bytes("sign", data=part, **options), headers))
        content_type = f'multipart/signed; protocol="application/pkcs7-signature"; micalg={micalg}'
        return mime.make_multipart(content_type, [part, signature.replace(b"\r\n", eol)], new_id("signed"), eol)

    def encrypt_entity(self, part, **options):
        kind = "authEnveloped-data" if options.get("encrypt", "").endswith("gcm") else "enveloped-data"
        return mime.make_pkcs7(self._call_for_bytes("encrypt", data=part, **options), kind)

    def compress_entity(self, part):
        return mime.make_pkcs7(self._call_for_bytes("compress", data=part), "compressed-data")
