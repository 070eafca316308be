"""vsftpd, OpenSSH, and a proxy that drops a connection at a chosen reply."""

import contextlib
import os
import secrets
import select
import socket
import subprocess
import threading

from .daemon import Daemon
from .environment import new_id, reserve_port
from .keys import get_tls_identity
from .trading import QUICK_RETRY


class FileServer(Daemon):
    def create_directory(self):
        created = self.home / new_id("directory")
        created.mkdir()
        return created

    def make_send_config(self, directory, **extra):
        """Returns an agreement's `send` entry. A None value removes that key."""
        entry = {**self.make_endpoint(directory), "retry": QUICK_RETRY, **extra}
        return {key: value for key, value in entry.items() if value is not None}

    def make_poll_config(self, directory, **extra):
        """Returns an entry of an agreement's `receive`."""
        return self.make_send_config(directory, **{"retry": None, "every": "200ms", "steady_for": "0s", **extra})


class Vsftpd(FileServer):
    """`tls` is explicit, implicit or off. Further keywords are lines of vsftpd.conf.

    It runs as whoever starts it, so its only account is the anonymous one, which here has a password.
    """

    def __init__(self, tls="explicit", newest_tls="TLSv1.3", **options):
        super().__init__("vsftpd")
        self.tls, self.password = tls, secrets.token_hex(8)
        (self.home / "passwords").write_text(self.password + "\n")
        (self.home / "openssl.cnf").write_text(
            f"openssl_conf=a\n[a]\nssl_conf=b\n[b]\nsystem_default=c\n[c]\nMaxProtocol={newest_tls}\n")
        enabled = ["listen", "run_as_launching_user", "anonymous_enable", "secure_email_list_enable",
                   "write_enable", "anon_upload_enable", "anon_mkdir_write_enable", "anon_other_write_enable",
                   "xferlog_enable", "log_ftp_protocol", "allow_anon_ssl", "require_ssl_reuse"]
        enabled += ["ssl_enable", "force_anon_logins_ssl", "force_anon_data_ssl"] * (tls != "off")
        enabled += ["implicit_ssl"] * (tls == "implicit")
        disabled = ["seccomp_sandbox", "isolate", "isolate_network", "anon_world_readable_only"]
        settings = {**dict.fromkeys(enabled, "YES"), **dict.fromkeys(disabled, "NO"),
                    "listen_address": "127.0.0.1", "listen_port": self.port, "anon_root": self.home,
                    "email_password_file": self.home / "passwords", "vsftpd_log_file": self.log_file,
                    "rsa_cert_file": get_tls_identity().certificate, "rsa_private_key_file": get_tls_identity().key,
                    "ssl_ciphers": "HIGH", "delay_failed_login": 0, **options}
        (self.home / "conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        self.command = ["/usr/sbin/vsftpd", self.home / "conf"]
        self.env = {"OPENSSL_CONF": str(self.home / "openssl.cnf")}

    def make_endpoint(self, directory, port=None):
        scheme = "ftps" if self.tls == "implicit" else "ftp"
        tls = {"tls": "off"} if self.tls == "off" else {"trust": str(get_tls_identity().certificate)}
        return {"transport": "ftp", "url": f"{scheme}://127.0.0.1:{port or self.port}/{directory.name}/",
                "user": "ftp", "password": self.password, **tls}

    @property
    def login_count(self):
        return self.log.count("OK LOGIN")

    def count_commands(self, verb):
        return self.log.count(f'Client "127.0.0.1", "{verb}')


def generate_ssh_key(path, kind="ed25519", password=""):
    """Returns the line of its public key."""
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", password, "-f", path], check=True)
    return path.with_suffix(".pub").read_text().strip()


class Sshd(FileServer):
    """Serves only SFTP. Its account, acme, exists for this server alone, through nss_wrapper."""

    def __init__(self):
        super().__init__("sshd")
        home, self.password = self.home, secrets.token_hex(16)
        self.host_keys = {kind: generate_ssh_key(home / f"host-{kind}", kind) for kind in ("ecdsa", "ed25519")}
        self.authorized_keys = home / "authorized_keys"
        self.authorized_keys.touch()
        hashed = subprocess.check_output(["openssl", "passwd", "-6", self.password], text=True).strip()
        (home / "passwd").write_text(f"acme:{hashed}:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\n"
                                     "sshd:*:65534:65534::/nonexistent:/bin/false\n")
        (home / "group").write_text(f"acme:x:{os.getgid()}:\n")
        (home / "conf").write_text("\n".join([
            f"ListenAddress 127.0.0.1:{self.port}", *(f"HostKey {home}/host-{kind}" for kind in self.host_keys),
            f"AuthorizedKeysFile {self.authorized_keys}", "PidFile none", "UsePAM no", "StrictModes no",
            "PermitRootLogin yes", "DisableForwarding yes", "MaxStartups 100",
            "Subsystem sftp internal-sftp", "ForceCommand internal-sftp", ""]))
        if os.getuid() == 0:
            os.makedirs("/run/sshd", 0o755, exist_ok=True)
        self.command = ["/usr/sbin/sshd", "-D", "-e", "-f", home / "conf"]
        self.env = {"LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_PASSWD": str(home / "passwd"),
                    "NSS_WRAPPER_GROUP": str(home / "group")}

    def make_endpoint(self, directory):
        return {"transport": "sftp", "url": f"sftp://127.0.0.1:{self.port}/~/{directory.name}",
                "user": "acme", "password": self.password, "host_key": self.host_keys["ed25519"]}

    @property
    def login_count(self):
        return self.log.count("Accepted ")


class DroppingProxy:
    """Relays cleartext connections to port `target`. At the first reply that starts with `dropped_reply`, it calls
    `on_drop` and closes the connection without forwarding the reply."""

    def __init__(self, target, dropped_reply, on_drop=lambda: None):
        self.target, self.dropped_reply, self.on_drop, self.port = target, dropped_reply, on_drop, reserve_port()
        self.dropped = threading.Event()
        self.listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self.listener.accept()[0]], daemon=True).start()

    def _relay(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self.target)) as server:
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(65536):
                if ready is server and b"\n" + self.dropped_reply in b"\n" + data and not self.dropped.is_set():
                    self.on_drop()
                    return self.dropped.set()
                (client if ready is server else server).sendall(data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
