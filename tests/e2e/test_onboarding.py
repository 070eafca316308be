"""`cert` and `import openas2`."""

import datetime
import json
import shutil
import subprocess

import pytest
import yaml
from cryptography import x509

from support import Gateway, get_binary_path, get_identity, get_tls_identity, make_temp_directory, require

CONFIG = """<openas2>
  <properties keys="%home%/store.p12" secret="pass-4130" globex_url="{url}" reject_unsigned_messages="false"/>
  <certificates identifier="as2_certs" filename="$properties.keys$" password="$properties.secret$"/>
  <certificates identifier="ssl_trust_certs" filename="%home%/trust.p12" password="other"/>
  <partnerships filename="/srv/elsewhere/partnerships.xml"/>
</openas2>
"""
PARTNERSHIPS = """<?xml version="1.0" encoding="UTF-8"?>
<partnerships>
  <partner name="Acme Inc." as2_id="ACME" x509_alias="Acme" email="edi@acme.example"/>
  <partner name="Globex" as2_id="GLOBEX" x509_alias="globex" x509_alias_fallback="globex-next"/>
  <partner name="Müller &amp; Söhne" as2_id="M &amp; S" x509_alias="initech" email="not an address"/>
  <partner name="Lost" as2_id="LOST" x509_alias="lost"/>
  <partner name="Idle" as2_id="IDLE"/>
  <partnership name="to Globex">
    <sender name="Acme Inc."/><receiver name="Globex"/><pollerConfig enabled="true"/>
    <attribute name="as2_url" value="$properties.globex_url$"/>
    <attribute name="sign" value="SHA-384"/>
    <attribute name="encrypt" value="AES128"/>
    <attribute name="compression_type" value="ZLIB"/>
    <attribute name="as2_mdn_to" value="edi@acme.example"/>
    <attribute name="as2_mdn_options"
      value="signed-receipt-protocol=optional, pkcs7-signature; signed-receipt-micalg=optional, $attribute.sign$"/>
    <attribute name="content_transfer_encoding" value="binary"/>
    <attribute name="custom_mime_headers" value="X-Plant: 7"/>
    <!-- <attribute name="as2_receipt_option" value="http://127.0.0.1:10081"/> -->
  </partnership>
  <partnership name="from Globex">
    <sender name="Globex"/><receiver name="Acme Inc."/>
    <attribute name="reject_unsigned_messages" value="true"/><attribute name="encrypt" value="3DES"/>
  </partnership>
  <partnership name="to Müller">
    <sender name="Acme Inc."/><receiver name="Müller &amp; Söhne"/><pollerConfig enabled="true"/>
    <attribute name="as2_url" value="https://127.0.0.1:1/as2"/>
    <attribute name="sign" value="MD5"/>
    <attribute name="as2_mdn_to" value="x"/><attribute name="as2_mdn_options" value="none"/>
    <attribute name="as2_receipt_option" value="http://127.0.0.1:10081"/>
    <attribute name="http_user" value="acme"/><attribute name="http_password" value="a${b}: #c"/>
    <attribute name="https_client_keystore" value="store.p12"/>
    <attribute name="https_client_keystore_password" value="$properties.secret$"/>
    <attribute name="https_client_cert_alias" value="client"/>
  </partnership>
  <partnership name="from Müller"><sender name="Müller &amp; Söhne"/><receiver name="Acme Inc."/></partnership>
  <partnership name="from Lost"><sender name="Lost"/><receiver name="Acme Inc."/></partnership>
</partnerships>
"""


def run_command(*command, cwd=None, check=True):
    result = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def store():
    """Made by Java's own keytool, with two keys and three certificates."""
    require(shutil.which("keytool"), "keytool is not installed")
    directory = make_temp_directory("store")
    into = ["-keystore", "store.p12", "-storepass", "pass-4130", "-noprompt"]
    for name in ("acme", "client"):
        run_command("openssl", "pkcs12", "-export", "-name", name, "-in", get_identity(name).certificate, "-inkey",
                    get_identity(name).key, "-out", "one.p12", "-passout", "pass:pass-4130", cwd=directory)
        run_command("keytool", "-importkeystore", "-srckeystore", "one.p12", "-srcstorepass", "pass-4130", *into,
                    cwd=directory)
    for name in ("globex", "globex-next", "initech"):
        run_command("keytool", "-importcert", "-alias", name, "-file", get_identity(name).certificate, *into,
                    cwd=directory)
    return directory / "store.p12"


def make_openas2_directory(store, url="http://127.0.0.1:1/", partnerships=PARTNERSHIPS):
    config = make_temp_directory("openas2") / "config"
    config.mkdir()
    shutil.copy(store, config)
    (config / "config.xml").write_text(CONFIG.format(url=url))
    (config / "partnerships.xml").write_text(partnerships)
    return config.parent


def run_import(directory, *options):
    return run_command(get_binary_path(), "import", "openas2", directory, "-o", directory / "out", *options,
                       check=False)


def test_an_imported_configuration_trades(store):
    with Gateway("globex", tls=False) as globex, Gateway("acme") as acme:
        directory = make_openas2_directory(store, globex.as2_url)
        notes = json.loads(run_import(directory, "--json").stdout)["notes"]
        file = directory / "out/trading.yaml"
        written = yaml.safe_load(file.read_text())
        assert written["hosts"] == {"acme-inc": {
            "as2_id": "ACME", "email": "edi@acme.example",
            "keys": [{"certificate": "acme-inc.crt", "key": "acme-inc.key"}]}}
        assert [(directory / "out" / item["certificate"]).read_bytes()
                for item in written["partners"]["globex"]["certificates"]] == [
            get_identity(name).certificate.read_bytes() for name in ("globex", "globex-next")]
        to_globex, to_mueller = written["agreements"]
        assert to_globex["send"] == {"transport": "as2", "url": globex.as2_url, "sign": "sha384", "receipt": "sync",
                                     "encrypt": "aes128-cbc", "compress": "before-signing"}
        assert to_globex["receive"] == [{"transport": "as2", "require": ["signed", "encrypted"]}]
        assert {"encrypt": "none", "receipt": "async", "signed_receipt": False,
                "password": "a$${b}: #c"}.items() <= to_mueller["send"].items() and "sign" not in to_mueller["send"]
        client = directory / "out" / to_mueller["send"]["client_certificate"]["certificate"]
        assert client.read_bytes() == get_identity("client").certificate.read_bytes()
        for expected_text in ["not carried over: custom_mime_headers, pollerConfig", "md5", "not a mail address",
                              "Idle", "unsigned messages were taken", "has no certificate", 'from Lost": left out',
                              "public.url"]:
            assert any(expected_text in note for note in notes), (expected_text, notes)
        assert {path.stat().st_mode & 0o777 for path in [file, *file.parent.glob("*.key")]} == {0o600}

        acme.cli("apply", file)
        globex.apply(
            {"hosts": {"globex": {"as2_id": "GLOBEX", "keys": [get_identity("globex").to_key_config()]}},
             "partners": {"acme": {"as2_id": "ACME", "certificates": [get_identity("acme").to_certificate_config()]}},
             "agreements": [{"partner": "acme", "receive": [{"transport": "as2"}], "send": {
                 "transport": "as2", "url": acme.as2_url, "trust": str(get_tls_identity().certificate)}}]})
        acme.wait_for_state(acme.send(b"an order", "globex"), "completed")
        globex.wait_for_state(globex.send(b"an invoice", "acme"), "completed")
    assert "never overwritten" in run_import(directory).stderr


def test_import_errors_are_reported(store):
    for old, new, expected_text in [("</partnerships>", "", "partnerships.xml:"),
                                    ('<sender name="Lost"/>', '<sender name="Gone"/>', ':37: the sender "Gone" is no'),
                                    ('name="Idle"', 'name="Lost"', ":7: there is a <partner> of this name")]:
        directory = make_openas2_directory(store, partnerships=PARTNERSHIPS.replace(old, new))
        assert expected_text in run_import(directory).stderr and not (directory / "out").exists()
    assert "--password" in run_import(make_openas2_directory(store), "--password", "wrong").stderr
    assert "not a PKCS#12" in run_import(make_openas2_directory(store), "--keystore",
                                         get_identity("acme").certificate).stderr

    both_have_keys = PARTNERSHIPS.replace('x509_alias="globex"', 'x509_alias="client"')
    assert "Hosts: acme-inc." in run_import(make_openas2_directory(store, partnerships=both_have_keys)).stdout
    directory = make_openas2_directory(store, partnerships=both_have_keys.replace('enabled="true"', 'enabled="false"'))
    assert "--host" in run_import(directory).stderr
    assert "Hosts: acme-inc." in run_import(directory, "--host", "ACME").stdout


def test_legacy_keystore_is_imported():
    directory = make_temp_directory("store")
    run_command("openssl",
                "pkcs12", "-export", "-legacy", "-name", "ACME", "-in", get_identity("acme").certificate, "-inkey",
                get_identity("acme").key, "-certfile", get_identity("globex").certificate, "-caname", "globex",
                "-out", "store.p12", "-passout", "pass:pass-4130", cwd=directory)
    assert "Agreements: 2." in run_import(make_openas2_directory(directory / "store.p12")).stdout


def test_create_and_show():
    directory = make_temp_directory("cert")
    run_command(get_binary_path(), "cert", "create", "acme", "--common-name", "Acme Inc.", cwd=directory)
    run_command(get_binary_path(), "cert", "create", "web", "--tls", "b2b.acme.example", "--tls", "::1", cwd=directory)
    assert (directory / "acme.key").stat().st_mode & 0o777 == 0o600
    run_command("openssl", "verify", "-CAfile", "web.crt", "-verify_hostname", "b2b.acme.example", "-verify_ip", "::1",
                "-purpose", "sslserver", "web.crt", cwd=directory)
    key = (directory / "acme.key").read_bytes()
    assert "never overwritten" in run_command(get_binary_path(), "cert", "create", "acme", cwd=directory,
                                              check=False).stderr
    assert (directory / "acme.key").read_bytes() == key
    assert "neither" in run_command(get_binary_path(), "cert", "create", "x", "--tls", "a,DNS:b", cwd=directory,
                                    check=False).stderr

    expired = get_identity("expired", valid_days=(-9, -1))
    _, first, second = run_command(get_binary_path(), "cert", "show", "acme.crt", expired.certificate,
                                   cwd=directory).stdout.splitlines()
    assert "CN=Acme Inc." in first and " expired " in second and expired.fingerprint in second
    assert "no certificate" in run_command(get_binary_path(), "cert", "show", "acme.key", cwd=directory,
                                           check=False).stderr


@pytest.mark.parametrize("keys, newline", [
    ("keys:  # ours - so far\n      - certificate: {certificate}\n        key: {key}", "\n"),
    ("keys:\n    - {{certificate: {certificate}, key: {key}}}", "\r\n"),
    ("keys: [{{certificate: {certificate}, key: {key}}}]", "\n"),
], ids=["block", "windows", "flow"])
def test_rotate_adds_a_successor_and_changes_nothing_else(gateway, keys, newline):
    listed = keys.format(**get_identity("acme").to_key_config())
    before = f"\ufeff# Müller's [notes]\nhosts:\n  acme:\n    as2_id: ACME\n    {listed}\n"
    file = make_temp_directory("rotate") / "trading.yaml"
    file.write_bytes(before.replace("\n", newline).encode())
    gateway.cli("cert", "rotate", "acme", "--file", file)
    start = str(datetime.datetime.now(datetime.timezone.utc).date() + datetime.timedelta(30))
    remaining = iter(file.read_bytes())
    assert all(byte in remaining for byte in before.replace("\n", newline).encode())
    created = x509.load_pem_x509_certificate((file.parent / f"acme-{start}.crt").read_bytes())
    assert created.subject.rfc4514_string() == "CN=ACME"

    gateway.cli("apply", file)
    old, new = (item for item in json.loads(gateway.cli("cert", "show", "--json").stdout)["certificates"]
                if item["use"] == "host")
    assert get_identity("acme").fingerprint in old["description"] and old["hasSuccessor"]
    assert new["from"].startswith(start) and not new["hasSuccessor"]
    rotated = file.read_bytes()
    assert "never overwritten" in gateway.cli("cert", "rotate", "acme", "--file", file, check=False).stderr
    assert "no host" in gateway.cli("cert", "rotate", "hooli", "--file", file, check=False).stderr
    assert file.read_bytes() == rotated
