"""Builds MIME entities with byte-level control."""

import base64
import hashlib
import re

ORDER = b"ISA*00*~\nBEG*00*SA*PO-1~\r\nbare\rreturn \x00\xff and a last line end\r\n"


def make_entity(body, headers):
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return lines.encode() + b"\r\n" + body


def make_document(body=ORDER, name="order.edi", headers=None):
    defaults = {"Content-Type": "application/edi-x12", "Content-Disposition": f'attachment; filename="{name}"'}
    return make_entity(body, {k: v for k, v in {**defaults, **(headers or {})}.items() if v is not None})


def make_multipart(content_type, parts, boundary="=_boundary", eol=b"\r\n", preamble=b""):
    dashes = b"--" + boundary.encode()
    body = preamble + b"".join(dashes + eol + part + eol for part in parts) + dashes + b"--" + eol
    return make_entity(body, {"Content-Type": f'{content_type}; boundary="{boundary}"'})


def split_entity(entity):
    """The headers, unfolded and in title case, and the body."""
    head, body = entity.split(b"\r\n\r\n", 1)
    lines = re.sub(r"\r\n[ \t]+", " ", head.decode()).split("\r\n")
    return {name.title(): value.strip() for name, value in (line.split(":", 1) for line in lines)}, body


def encode_base64(entity):
    headers, body = split_entity(entity)
    lines = base64.encodebytes(body).replace(b"\n", b"\r\n")
    return make_entity(lines, {**headers, "Content-Transfer-Encoding": "base64"})


def make_pkcs7(body, kind="enveloped-data"):
    return make_entity(body, {"Content-Type": f"application/pkcs7-mime; smime-type={kind}"})


def compute_mic(covered, digest="sha256"):
    return f"{base64.b64encode(hashlib.new(digest.replace('-', ''), covered).digest()).decode()}, {digest}"


def compute_sha256(payload):
    return hashlib.sha256(payload).hexdigest()
