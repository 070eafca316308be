"""Dovecot for IMAP and POP3, and aiosmtpd, which delivers into it."""

import base64
import contextlib
import grp
import imaplib
import os
import pwd
import secrets
import ssl
import subprocess

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from .daemon import Daemon
from .environment import reserve_port
from .keys import get_tls_identity
from .trading import QUICK_RETRY


def _make_endpoint(scheme, port, **extra):
    entry = {"transport": "email", "url": f"{scheme}://127.0.0.1:{port}", "trust": str(get_tls_identity().certificate)}
    return {key: value for key, value in {**entry, **extra}.items() if value is not None}


class Dovecot(Daemon):
    """Every address has a mailbox, and all have the same password."""

    def __init__(self):
        super().__init__("dovecot")
        self.password = secrets.token_hex(8)
        self.ports = {"imap": self.port, "imaps": reserve_port(), "pop3": reserve_port(), "pop3s": reserve_port()}
        # Dovecot does not store mail as root.
        user = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        (self.home / "mail").mkdir()
        os.chown(self.home / "mail", user.pw_uid, user.pw_gid)
        listeners = "".join(
            f"service {name}-login {{\nchroot =\n"
            + "".join(f"inet_listener {s} {{\nport = {self.ports[s]}\n}}\n" for s in (name, name + "s")) + "}\n"
            for name in ("imap", "pop3"))
        (self.home / "conf").write_text(f"""{self._get_version_settings(user)}
            base_dir = {self.home}/run
            state_dir = {self.home}/state
            log_path = /dev/stderr
            listen = 127.0.0.1
            protocols = imap pop3
            default_login_user = {user.pw_name}
            default_internal_user = {user.pw_name}
            default_internal_group = {grp.getgrgid(user.pw_gid).gr_name}
            first_valid_uid = 1
            auth_failure_delay = 0
            mail_fsync = never
            service anvil {{\nchroot =\nunix_listener anvil-auth-penalty {{\nmode = 0\n}}\n}}
            {listeners}""")
        self.command = ["/usr/sbin/dovecot", "-F", "-c", self.home / "conf"]

    def _get_version_settings(self, user):
        """Returns the settings that differ between Dovecot 2.3 (Debian 12) and 2.4 (Debian 13)."""
        if subprocess.check_output(["/usr/sbin/dovecot", "--version"]).startswith(b"2.3"):
            return f"""
                mail_location = maildir:~/Maildir
                ssl_cert = <{get_tls_identity().certificate}
                ssl_key = <{get_tls_identity().key}
                passdb {{\ndriver = static\nargs = password={self.password}\n}}
                userdb {{\ndriver = static\nargs = uid={user.pw_uid} gid={user.pw_gid} home={self.home}/mail/%u\n}}"""
        return f"""dovecot_config_version = 2.4.0
            dovecot_storage_version = 2.4.0
            mail_driver = maildir
            mail_home = {self.home}/mail/%{{user}}
            mail_path = ~/Maildir
            ssl_server_cert_file = {get_tls_identity().certificate}
            ssl_server_key_file = {get_tls_identity().key}
            passdb static {{\npassword = {self.password}\n}}
            userdb static {{\nfields {{\nuid = {user.pw_uid}\ngid = {user.pw_gid}\n}}\n}}"""

    def make_poll_config(self, address, scheme="imap", **extra):
        """Returns an entry of an agreement's `receive`."""
        return _make_endpoint(scheme, self.ports[scheme],
                              **{"user": address, "password": self.password, "every": "200ms", **extra})

    @contextlib.contextmanager
    def session(self, address):
        with imaplib.IMAP4("127.0.0.1", self.port) as imap:
            imap.login(address, self.password)
            yield imap

    def deliver(self, address, *mails):
        with self.session(address) as imap:
            for mail in mails:
                assert imap.append("INBOX", None, None, bytes(mail))[0] == "OK"

    def count(self, address, mailbox="INBOX", criterion="ALL"):
        with self.session(address) as imap:
            if imap.select(mailbox, readonly=True)[0] != "OK":
                return 0
            return len(imap.search(None, criterion)[1][0].split())


class SmtpServer:
    """Records each mail in `mails` and delivers it to Dovecot. `replies` override the next RCPT replies."""

    def __init__(self, dovecot, tls="starttls"):
        self.dovecot, self.tls, self.port = dovecot, tls, reserve_port()
        self.password, self.mails, self.replies, self.logins = secrets.token_hex(8), [], [], []
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(get_tls_identity().certificate, get_tls_identity().key)
        security = {"starttls": {"tls_context": context, "require_starttls": True, "auth_required": True},
                    "implicit": {"ssl_context": context, "auth_require_tls": False},
                    "off": {"auth_require_tls": False}}[tls]
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=60,
                                      server_hostname="localhost", authenticator=self._check_password, **security)

    def make_send_config(self, **extra):
        """Returns an agreement's `send` entry."""
        return _make_endpoint("smtps" if self.tls == "implicit" else "smtp", self.port,
                              **{"user": "acme", "password": self.password, "retry": QUICK_RETRY, **extra})

    def _check_password(self, server, session, envelope, mechanism, credentials):
        self.logins.append(mechanism)
        return AuthResult(success=credentials.password == self.password.encode(), handled=False)

    async def auth_XOAUTH2(self, server, arguments):
        credentials = base64.b64decode(arguments[1]) if arguments[1:] else await server.challenge_auth("")
        self.logins.append("XOAUTH2")
        return AuthResult(success=credentials == b"user=acme\1auth=Bearer %s\1\1" % self.password.encode(),
                          handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.replies:
            return self.replies.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(envelope)
        self.dovecot.deliver(envelope.rcpt_tos[0], envelope.content)
        return "250 queued"

    def list_mails_to(self, address):
        return [mail.content for mail in self.mails if mail.rcpt_tos == [address]]

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()
