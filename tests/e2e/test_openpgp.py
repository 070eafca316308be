"""OpenPGP files, against the gpg command."""

import os
import subprocess

import pytest

from support import ROOT, make_temp_directory, wait_until
from support.faulty_servers import FaultyFtp
from support.file_servers import Vsftpd
from support.partner_fixture import PartnerFixture

PASSWORD = "open sesame"


class Gpg:
    """A keyring of its own, with keys for acme (RSA), globex (Ed25519) and mallory."""

    def __init__(self):
        self.home = make_temp_directory("gpg")
        self.home.chmod(0o700)
        (self.home / "gpg-agent.conf").write_text("s2k-count 65536\n")
        self.run("--quick-generate-key", "acme", "rsa2048", "sign,encr", password=PASSWORD)
        for name in ("globex", "mallory"):
            self.run("--quick-generate-key", name, "future-default", "default")
        self.run("-o", self.home / "acme.key", "--export-secret-keys", "acme", password=PASSWORD)
        self.run("-o", self.home / "globex.asc", "--armor", "--export", "globex")

    def run(self, *arguments, input=b"", password=""):
        result = subprocess.run(["gpg", "--homedir", self.home, "--batch", "--pinentry-mode", "loopback",
                                 "--passphrase", password, *arguments], input=input, capture_output=True)
        assert result.returncode == 0, result.stderr
        return result

    def keys(self, **host_key_settings):
        return {"host": {"pgp_keys": [{"key": str(self.home / "acme.key"), "password": PASSWORD, **host_key_settings}]},
                "partner": {"pgp_keys": [{"key": str(self.home / "globex.asc")}]}}


@pytest.fixture(scope="module")
def gpg():
    keyring = Gpg()
    yield keyring
    subprocess.run(["gpgconf", "--homedir", keyring.home, "--kill", "gpg-agent"], check=True)


@pytest.fixture(scope="module")
def ftp():
    with Vsftpd() as server:
        yield server


@pytest.mark.parametrize("pgp, name", [({}, "po.bin.pgp"), ({"armor": True, "sign": False}, "po.bin.asc"),
                                       ({"encrypt": False}, "po.bin.pgp")])
def test_outbound_file_is_readable_by_gpg(gateway, ftp, gpg, pgp, name):
    partner_fixture, directory, body = PartnerFixture(gateway), ftp.create_directory(), os.urandom(600_000)
    partner_fixture.apply_agreement(ftp.make_send_config(directory, pgp=pgp), **gpg.keys())
    exported = gateway.cli("export").stdout
    assert "PRIVATE KEY" not in exported and PASSWORD not in exported
    gateway.apply(exported)
    partner_fixture.deliver(body, fileName="po.bin")
    result = gpg.run("--status-fd", "2", "--decrypt", input=(directory / name).read_bytes())
    assert result.stdout == body
    assert (b"GOODSIG" in result.stderr,
            b"GOODMDC" in result.stderr) == (pgp.get("sign", True), pgp.get("encrypt", True))


def test_inbound_file_must_be_signed_and_encrypted_by_partner(gateway, ftp, gpg):
    partner_fixture, directory, body = PartnerFixture(gateway), ftp.create_directory(), os.urandom(
        300_000) + b"\r\n\n" * 100_000

    def run_gpg(*options, password=""):
        return gpg.run(*options, input=body, password=password).stdout

    good = run_gpg("-se", "-u", "globex", "-r", "acme")
    rejected = {"stranger": (run_gpg("-se", "-u", "mallory", "-r", "acme"), "634"),
                "reflected": (run_gpg("-se", "-u", "acme", "-r", "acme", password=PASSWORD), "634"),
                "unsigned": (run_gpg("-e", "-r", "acme"), "714"), "clear": (run_gpg("-s", "-u", "globex"), "714"),
                "misaddressed": (run_gpg("-se", "-u", "globex", "-r", "mallory"), "632"),
                "unprotected": (run_gpg("-se", "--rfc2440", "--cipher-algo", "AES", "-u", "globex", "-r", "acme"),
                                "632"), "changed": (good[:-5] + bytes([good[-5] ^ 1]) + good[-4:], "632"),
                "cut": (good[:-100], "632"), "plain": (b"<po/>", "632")}
    (directory / "a.xml.gpg").write_bytes(good)
    (directory / "b.xml.asc").write_bytes(run_gpg("-sea", "-u", "globex", "-r", "acme"))
    for name, (content, _) in rejected.items():
        (directory / name).write_bytes(content)
    partner_fixture.apply_agreement(
        receive=[ftp.make_poll_config(directory, require=["signed", "encrypted"], after="delete")], **gpg.keys())
    assert {name: partner_fixture.wait_for_error(f'"{name}" is left')["statusCode"] for name in rejected} == {
        name: code for name, (_, code) in rejected.items()}
    assert partner_fixture.wait_for_files(2) == [("a.xml", body), ("b.xml", body)]
    wait_until(lambda: sorted(os.listdir(directory)) == sorted(rejected), "the good ones to be deleted")

    partner_fixture.apply_agreement(receive=[ftp.make_poll_config(directory, require=["signed"], after="delete")],
                                    **gpg.keys())
    assert ("clear", body) in partner_fixture.wait_for_files(3)


def test_a_key_that_cannot_be_used_is_refused(gateway, gpg):
    for host_key_settings, expected_error in [({"password": "wrong"}, "password is missing or wrong"),
                                              ({"key": str(gpg.home / "globex.asc")}, "no secret key"),
                                              ({"key": str(gpg.home / "gpg-agent.conf")}, "not an OpenPGP key")]:
        result = PartnerFixture(gateway).apply_agreement(check=False, **gpg.keys(**host_key_settings))
        assert result.returncode != 0 and expected_error in result.stdout + result.stderr


def test_each_message_of_a_file_is_delivered(gateway, ftp, gpg):
    partner, directory = PartnerFixture(gateway), ftp.create_directory()
    formats = {"armored": ["-sea"], "binary": ["-se"], "zip": ["-s", "--compress-algo", "zip"],
               "zlib": ["-s", "--compress-algo", "zlib"], "bzip2": ["-s", "--compress-algo", "bzip2"],
               "uncompressed": ["-s", "-z0"], "cleartext": ["--clearsign"]}
    bodies = [os.urandom(400).hex().encode() + b"\n", b"second\n"]
    files = {name: [gpg.run(*options, "-u", "globex", "-r", "acme", input=body).stdout for body in bodies]
             for name, options in formats.items()}
    files["mixed"] = [files["armored"][0], files["binary"][1], b"\r\n\0\0"]
    for name, messages in files.items():
        (directory / name).write_bytes(b"".join(messages))
    partner.apply_agreement(receive=[ftp.make_poll_config(directory, require=["signed"], after="delete")], **gpg.keys())
    wait_until(lambda: not os.listdir(directory), "the deletes")
    expected = sorted((name, body.strip()) for name in files for body in bodies)
    assert [(name, body.strip()) for name, body in partner.wait_for_files(len(expected))] == expected


def test_file_with_other_content_is_rejected(gateway, ftp, gpg):
    partner, directory = PartnerFixture(gateway), ftp.create_directory()
    armored, binary, compressed, forged = (
        gpg.run(options, "-u", signer, "-r", "acme", input=b"order").stdout
        for options, signer in [("-sea", "globex"), ("-se", "globex"), ("-s", "globex"), ("-sea", "mallory")])
    two_in_one = gpg.run("--enarmor", input=binary * 2).stdout.replace(b"ARMORED FILE", b"MESSAGE")
    files = {"after-armor": armored + b"<po/>", "before-armor": b"<po/>\n" + armored, "after-binary": binary + b"<po/>",
             "after-compressed": compressed + b"<po/>", "forged-second": armored + forged, "one-armor": two_in_one}
    for name, content in files.items():
        (directory / name).write_bytes(content)
    partner.apply_agreement(receive=[ftp.make_poll_config(directory, require=["signed"], after="delete")], **gpg.keys())
    wait_until(lambda: len(partner.list_errors("is left")) + len(partner.wait_for_files()) >= len(files),
               "all outcomes")
    assert partner.wait_for_files() == [] and sorted(os.listdir(directory)) == sorted(files)
    partner.apply_agreement()


@pytest.mark.parametrize("options", ["-se", "-sea"])
def test_stalled_upload_is_awaited(gateway, ftp, gpg, options):
    partner, directory, body = PartnerFixture(gateway), ftp.create_directory(), os.urandom(50_000)
    message = gpg.run(options, "-u", "globex", "-r", "acme", input=body).stdout
    (directory / "a.pgp").write_bytes(message[:20_000])
    (directory / "z.pgp").write_bytes(message)
    partner.apply_agreement(
        receive=[ftp.make_poll_config(directory, require=["signed"], steady_for="1s", connections=1)], **gpg.keys())
    partner.wait_for_messages(1)
    (directory / "a.pgp").write_bytes(message)
    assert partner.wait_for_files(2) == [("a", body), ("z", body)] and partner.list_errors() == []
    partner.apply_agreement()


def test_rejected_only_copy_is_reprocessed_after_key_is_added(gateway, gpg):
    (gpg.home / "mallory.asc").write_bytes(gpg.run("--armor", "--export", "mallory").stdout)
    with FaultyFtp() as server:
        server.after_read = os.unlink
        partner, directory, keys = PartnerFixture(gateway), server.create_directory(), gpg.keys()
        (directory / "po.pgp").write_bytes(gpg.run("-se", "-u", "mallory", "-r", "acme", input=b"order").stdout)
        receive = [server.make_poll_config(directory, require=["signed", "encrypted"])]
        partner.apply_agreement(receive=receive, **keys)
        conversation = partner.wait_for_error("is stored here")["conversation"]
        assert gateway.cli("resend", conversation, check=False).returncode != 0
        keys["partner"]["pgp_keys"].append({"key": str(gpg.home / "mallory.asc")})
        partner.apply_agreement(receive=receive, **keys)
        gateway.cli("resend", conversation)
        assert partner.wait_for_files(1) == [("po", b"order")]
        partner.apply_agreement()


def test_key_with_sha1_self_signature_is_usable(gateway, ftp):
    partner, directory = PartnerFixture(gateway), ftp.create_directory()
    partner.apply_agreement(ftp.make_send_config(directory, pgp={"sign": False}, retry={"give_up_after": "1s"}),
                            partner={"pgp_keys": [{"key": str(ROOT / "tests/e2e/inputs/sha1-self-signature.gpg")}]})
    assert partner.wait_for_outcome(partner.send(b"order", fileName="po")).fields["statusCode"] == "200"
    assert bytes.fromhex("3E87ACDDEE0381C2") in (directory / "po.pgp").read_bytes()
