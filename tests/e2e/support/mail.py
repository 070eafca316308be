"""An e-mail partner fixture, and S/MIME entities created by OpenSSL."""

import email.policy
import subprocess
from email.message import EmailMessage

from .environment import new_id
from .keys import get_identity
from .partner_fixture import PartnerFixture


class MailPartnerFixture(PartnerFixture):
    def __init__(self, gateway):
        super().__init__(gateway)
        self.host_address, self.partner_address = (f"{new_id('edi').lower()}@acme.example",
                                                   f"{self.partner}@globex.example")

    def apply_agreement(self, send=None, receive=(), certificate_owner="globex", **extra_headers):
        other = {"email": self.partner_address,
                 "certificates": [get_identity(certificate_owner).to_certificate_config()]}
        return super().apply_agreement(send, receive, host={"email": self.host_address}, partner=other, **extra_headers)

    def make_mail(self, attachments=(), **headers):
        """Builds a mail with text and HTML bodies, as a mail client would."""
        mail = EmailMessage(email.policy.SMTP)
        defaults = {"From": f'"Globex, Orders" <{self.partner_address.upper()}>',
                    "To": self.host_address, "Subject": "An order", "Message-ID": f"<{new_id()}@globex.example>"}
        for name, value in {**defaults, **{k.replace("_", "-"): v for k, v in headers.items()}}.items():
            mail[name] = value
        mail.set_content("Please find it attached.")
        mail.add_alternative("<p>Please find it attached.</p>", subtype="html")
        for name, content in dict(attachments).items():
            mail.add_attachment(content, "application", "octet-stream", filename=name)
        return mail


def run_openssl_cms(*arguments, input):
    result = subprocess.run(["openssl", "cms", *map(str, arguments)], input=input, capture_output=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def sign_as(name, entity):
    key = get_identity(name)
    return run_openssl_cms("-sign", "-signer", key.certificate, "-inkey", key.key, "-crlfeol", input=entity)


def add_mail_headers(partner_fixture, entity, *extra_headers):
    return "\r\n".join([f"From: {partner_fixture.partner_address}", f"To: {partner_fixture.host_address}",
                        f"Message-ID: <{new_id()}@globex.example>", *extra_headers, ""]).encode() + entity


def encrypt_to(name, entity):
    """With CRLF line ends in the MIME headers."""
    envelope = run_openssl_cms("-encrypt", "-binary", "-aes256", get_identity(name).certificate, input=entity)
    return envelope.replace(b"\n", b"\r\n")
