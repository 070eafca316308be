"""init, check, apply and export, with certificates in the forms that OpenSSL's own tool writes."""

import base64
import json
import re
import subprocess

import pytest
import yaml

from support import Gateway, get_identity, make_agreement, make_as2_send, make_config, make_host, make_partner

URL = "https://127.0.0.1:9/as2"


def get_output(result):
    return result.stdout + result.stderr


def export_config(gateway):
    return gateway.cli("export").stdout


def get_revision(gateway):
    return gateway.get("/v1/node")["revision"]


@pytest.fixture(scope="module")
def pki(gateway):
    """Creates a root, an intermediate, and leaf.crt with leaf.key in the gateway's directory. Returns `run_openssl`."""
    def run_openssl(command):
        return subprocess.run(["openssl", *command.split()], cwd=gateway.directory, check=True,
                              capture_output=True).stdout

    curve = "-newkey ec -pkeyopt ec_paramgen_curve:P-256"
    run_openssl(f"req -x509 -nodes {curve} -subj /CN=root -keyout root.key -out root.crt")
    run_openssl(f"req -x509 -nodes {curve} -subj /CN=middle -keyout middle.key -out middle.crt "
                "-CA root.crt -CAkey root.key")
    run_openssl("req -x509 -nodes -newkey rsa:2048 -subj /CN=leaf -keyout leaf.key -out leaf.crt "
                "-CA middle.crt -CAkey middle.key")
    out_of_order = [run_openssl(f"x509 -in {name}.crt") for name in ["middle", "leaf", "root"]]
    gateway.write("chain.pem", b"".join(out_of_order))
    return run_openssl


def test_init_writes_files_that_check_accepts_and_never_overwrites(gateway):
    gateway.cli("init", "new")
    directory = gateway.directory / "new"
    gateway.cli("check", "-c", directory / "waybill.yaml", directory / "trading.yaml")
    subprocess.run(["openssl", "verify", "-purpose", "sslserver", "-verify_ip", "::1", "-CAfile", "tls.crt",
                    "tls.crt"], cwd=directory, check=True)

    before = {file: file.read_bytes() for file in directory.iterdir()}
    repeated = gateway.cli("init", "new", check=False)
    assert repeated.returncode != 0 and "exists" in get_output(repeated)
    assert {file: file.read_bytes() for file in directory.iterdir()} == before


def test_the_examples_that_init_writes_are_valid(gateway):
    gateway.cli("init", "examples")
    file = gateway.directory / "examples/trading.yaml"
    file.write_text(re.sub(r"(?m)^# (?=\w+:$| )", "", file.read_text()))
    gateway.write("examples/globex.crt", get_identity("globex").certificate.read_bytes())
    gateway.cli("apply", file)
    assert list(yaml.safe_load(export_config(gateway))) == ["hosts", "partners", "agreements", "listeners"]


def test_all_config_errors_are_reported_and_nothing_is_applied(gateway):
    file = gateway.write("broken.yaml", """\
hosts:
  acme: {as2id: ACME}
partners:
  globex:
    certificates: [{certificate: gone.crt}]
agreements:
  - partner: glbex
    duplicate_window: soon
""")
    before = get_revision(gateway)
    for command in ["check", "apply"]:
        result = gateway.cli(command, file, check=False)
        assert result.returncode != 0
        assert re.findall(r"broken.yaml:(\d+):\d+: .+; .+", get_output(result)) == ["2", "5", "7", "8"]
    assert get_revision(gateway) == before


def test_apply_is_live_and_a_dry_run_is_not(gateway):
    gateway.apply(make_config(make_agreement("acme", "globex", make_as2_send(URL))))
    before = get_revision(gateway)
    both = make_config(make_agreement("acme", "globex", make_as2_send(URL)),
                       make_agreement("acme", "initech", make_as2_send(URL)))

    def send():
        subject = gateway.make_subject("INITIATOR.REQUEST")
        return gateway.request("POST", f"/v1/subjects/{subject}", b"order", toTp="initech").status

    assert "+ partners.initech" in gateway.apply(both, "--dry-run").stdout
    assert get_revision(gateway) == before and 400 <= send() < 500
    assert "+ partners.initech" in gateway.apply(both).stdout
    assert get_revision(gateway) == before + 1 and send() == 202


def test_an_export_applies_without_changes_also_after_a_restart(gateway):
    send = make_as2_send(URL, bearer_token="pa$${ss}", headers={"X-Key": "k"})
    gateway.apply(make_config(make_agreement("acme", "globex", send),
                              listeners={"erp": {"subject": "a.>", "description": "costs $${PRICE}: 5"}}))
    text, before = export_config(gateway), get_revision(gateway)
    gateway.restart()
    gateway.cli("apply", gateway.write("exported.yaml", text))
    assert json.loads(gateway.request("PUT", "/v1/trading", text.encode()).body)["changes"] == []
    assert (export_config(gateway), get_revision(gateway)) == (text, before)


def test_the_api_reads_no_file_and_no_variable(gateway):
    by_path = make_config(partners={"globex": make_partner("globex")})
    by_variable = {"listeners": {"erp": {"subject": "a", "description": "${PATH}"}}}
    for document, expected_error in [(by_path, "reads no files"), (by_variable, "does not read variables")]:
        reply = gateway.request("PUT", "/v1/trading", json.dumps(document).encode())
        assert reply.status == 422 and expected_error in json.loads(reply.body)["problems"][0]["message"]


def test_certificates_load_in_every_form(gateway, pki):
    pem, der = pki("x509 -in leaf.crt"), pki("x509 -in leaf.crt -outform DER")
    forms = {
        "der": der,
        "base64": base64.encodebytes(der),
        "with-text": pki("x509 -in leaf.crt -text") + b"Regards\n",
        "windows": b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n"),
        "one-line": pem.replace(b"\n", b" "),
        "chain": (gateway.directory / "chain.pem").read_bytes(),
        "p7b": pki("crl2pkcs7 -nocrl -certfile chain.pem"),
        "p7b-der": pki("crl2pkcs7 -nocrl -certfile chain.pem -outform DER"),
        "p12": pki("pkcs12 -export -nokeys -in chain.pem -passout pass:"),
    }
    sources = {name: str(gateway.write(name, content)) for name, content in forms.items()}
    sources |= {"inline": pem.decode(), "inline-der": "base64:" + base64.b64encode(der).decode()}
    gateway.apply({"partners": {name: {"certificates": [{"certificate": source}]}
                                for name, source in sources.items()}})
    assert yaml.safe_load(export_config(gateway))["partners"] == {
        name: {"certificates": [{"certificate": pem.decode()}]} for name in sources}


def test_keys_load_in_every_form(gateway, pki):
    locked, p12 = "-in leaf.key -passout pass:sésame", "pkcs12 -export -inkey leaf.key -in chain.pem"
    keys = {
        "pkcs8": pki("pkey -in leaf.key"),
        "pkcs1": pki("rsa -in leaf.key -traditional"),
        "der": pki("rsa -in leaf.key -traditional -outform DER"),
        "locked": pki(f"pkey {locked} -aes256"),
        "locked-windows": pki(f"rsa {locked} -traditional -des3").replace(b"\n", b"\r\n"),
        "locked-der": pki(f"pkcs8 -topk8 {locked} -outform DER"),
        "locked-des": pki(f"pkcs8 -topk8 {locked} -v1 PBE-MD5-DES -provider legacy -provider default"),
    }
    both = {
        "combined": keys["pkcs8"] + (gateway.directory / "chain.pem").read_bytes(),
        "p12": pki(f"{p12} -passout pass:sésame"),
        "p12-rc2": pki(f"{p12} -passout pass:sésame -legacy"),
    }
    entries = {name: {"certificate": "chain.pem", "key": str(gateway.write(name, content))}
               for name, content in keys.items()}
    entries |= {name: {"certificate": str(gateway.write(name, content))} for name, content in both.items()}
    gateway.apply({"hosts": {name: {"keys": [{**entry, "password": "sésame"}]}
                             for name, entry in entries.items()}})

    hosts = yaml.safe_load(export_config(gateway))["hosts"]
    chain = b"".join(pki(f"x509 -in {name}.crt") for name in ["leaf", "middle", "root"]).decode()
    key = {"certificate": chain, "key": hosts["pkcs8"]["keys"][0]["key"]}
    assert hosts == {name: {"keys": [key]} for name in entries}


def test_unusable_certificates_are_rejected_with_reason(gateway, pki):
    pki("req -x509 -nodes -newkey rsa:1024 -subj /CN=weak -keyout weak.key -out weak.crt")
    pki("req -new -key leaf.key -subj /CN=leaf -out leaf.csr")
    pki("pkcs12 -export -inkey leaf.key -in leaf.crt -passout pass:right -out locked.p12")
    gateway.write("two.pem", pki("x509 -in leaf.crt") + get_identity("globex").certificate.read_bytes())
    gateway.write("cut.pem", pki("x509 -in leaf.crt")[:500])
    cases = {
        "weak RSA key of 1024 bits": {"certificate": "weak.crt"},
        '"CERTIFICATE REQUEST"': {"certificate": "leaf.csr"},
        "protected by a password": {"certificate": "locked.p12"},
        "password does not open": {"certificate": "locked.p12", "password": "wrong"},
        "do not form one chain": {"certificate": "two.pem"},
        "no END line": {"certificate": "cut.pem"},
    }
    document = make_config(make_agreement("acme", "curved", make_as2_send(URL)), partners={
        "curved": make_partner("curved", certificates=[{"certificate": "root.crt"}]),
        "unfit": {"certificates": list(cases.values())},
        "expired": {"certificates": [get_identity("old", valid_days=(-9, -1)).to_certificate_config()]}})
    output = get_output(gateway.cli("check", gateway.write("unfit.yaml", document), check=False))
    assert [expected_error
            for expected_error in [*cases, "cannot be used for encryption"] if expected_error not in output] == []
    assert "expired" not in output


def test_tls_chain_must_start_with_leaf_certificate(gateway, pki):
    settings = {**gateway.settings, "public": {"tls": {"certificate": "chain.pem", "key": "leaf.key"}}}
    result = gateway.cli("serve", "-c", gateway.write("other.yaml", settings), check=False)
    assert result.returncode != 0 and "own certificate first" in get_output(result)


def test_secrets_are_in_neither_the_database_nor_any_output():
    send = make_as2_send(URL, bearer_token="hush-token", headers={"X-Key": "hush-header"},
                         proxy="http://me:hush-proxy@127.0.0.1:9")
    document = make_config(make_agreement("acme", "globex", send), hosts={"acme": make_host("acme")},
                           partners={"globex": make_partner("globex", login={"user": "globex", "password": "${PW}"})})
    with Gateway(env={"PW": "hush-password"}) as gateway:
        outputs = [get_output(gateway.apply(document)), export_config(gateway), gateway.log]
        dump = subprocess.run(["pg_dump", "--host", gateway.directory / "data/postgres", "--username=waybill"],
                              check=True, capture_output=True, text=True).stdout
        secrets = ["hush-", get_identity("acme").key.read_text().splitlines()[5], gateway.token]
    assert "GLOBEX" in dump
    for text in [dump, *outputs]:
        assert [secret for secret in secrets if secret in text or secret.encode().hex() in text] == []
