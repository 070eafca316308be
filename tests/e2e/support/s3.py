"""SeaweedFS as an S3 server that checks signatures, and the curl program as a second client of it."""

import re
import secrets
import subprocess

from .daemon import Daemon
from .environment import ROOT, new_id, require, reserve_port, wait_until
from .keys import get_tls_identity


class SeaweedFs(Daemon):
    def __init__(self):
        script = ROOT / "tests/brokers/seaweedfs"
        installed = subprocess.run([script], capture_output=True, text=True)
        require(installed.returncode == 0, installed.stderr)
        super().__init__("seaweedfs")
        self.access_key, self.secret_key, self.tls_port = "waybill", secrets.token_hex(20), reserve_port()
        self.command = [*map(str,
                             [script, self.home, self.access_key, self.secret_key, get_tls_identity().certificate,
                              get_tls_identity().key, self.port, self.tls_port, *(reserve_port() for _ in range(7))])]

    def start(self):
        super().start()
        wait_until(lambda: self.call("PUT", "probe", check=False) is not None
                   and self.call("PUT", "probe/object", b"x", check=False) == "", "SeaweedFS to store")
        return self

    def call(self, method, path, body=None, check=True):
        result = subprocess.run(
            ["curl", "-sS", "--fail-with-body", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "-X", method,
             "--user", f"{self.access_key}:{self.secret_key}", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD",
             *(["--data-binary", "@-", "-H", "Content-Type: text/plain"] if body else []),
             f"http://127.0.0.1:{self.port}/{path}"], input=body or b"", capture_output=True)
        assert not check or result.returncode == 0, result
        return result.stdout.decode(errors="replace")

    def new_bucket(self):
        name = new_id("bucket")
        self.call("PUT", name)
        return name

    def list_objects(self, bucket):
        return re.findall("<Key>(.*?)</Key>", self.call("GET", f"{bucket}?list-type=2"))

    def list_uploads(self, bucket):
        """The objects whose multipart upload has begun and not ended."""
        return re.findall("<Key>(.*?)</Key>", self.call("GET", f"{bucket}?uploads="))

    def get_settings(self, bucket, **extra):
        """For `payloads`."""
        return {"url": f"https://127.0.0.1:{self.tls_port}/{bucket}", "trust": str(get_tls_identity().certificate),
                "access_key": self.access_key, "secret_key": self.secret_key, **extra}
