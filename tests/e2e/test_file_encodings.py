"""Files with BOMs, other line endings or UTF-16 parse like plain UTF-8, or the error names the encoding."""

import base64
import codecs
import json
import os
from pathlib import Path

import pytest
import yaml

from support import Gateway, edi, fetch, get_identity, get_tls_identity, make_agreement, make_config

NARROW = {
    "bom-and-crlf": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "trailing-space": lambda text: text.replace("\n", " \t\n").encode() + b"\n\n",
}
WIDE = {
    "utf-16le": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16le"),
    "utf-16be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16be"),
}
PASTED = {
    "in-a-mail": lambda text: f"Hello,\n\nhere it is: {text}\n-- \nGrüße\n".encode(),
    "indented": lambda text: "".join(f"    {line}\n" for line in text.splitlines()).encode(),
}
SCHEMA = '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">\n<xs:element name="Größe"/>\n</xs:schema>\n'
ORDER = "Orders/1.0/Place"


def parametrize_encodings(*encoder_maps):
    merged = {name: save for encoder_map in encoder_maps for name, save in encoder_map.items()}
    return pytest.mark.parametrize("save", merged.values(), ids=merged)


def make_test_config(schema=SCHEMA):
    return make_config(make_agreement("acme", "globex", operations={ORDER: {"request_schema": schema}}),
                       listeners={"erp": {"subject": "orders.>", "description": "Größe"}})


@pytest.fixture
def acme(gateway):
    gateway.apply(make_test_config())
    return gateway


def dump_yaml(values):
    return yaml.safe_dump(json.loads(json.dumps(values)), allow_unicode=True, width=1000)


def run_dry_run(gateway, content):
    result = gateway.cli("apply", "--dry-run", gateway.write("saved.yaml", content), check=False)
    return result.stdout + result.stderr


@parametrize_encodings(NARROW, WIDE)
def test_both_configuration_files_read_the_same(acme, save):
    acme.apply(make_test_config(schema=str(acme.write("order.xsd", SCHEMA))))
    assert "No changes" in run_dry_run(acme, save(dump_yaml(make_test_config(schema="order.xsd"))))
    assert "erp" in acme.cli("-c", acme.write("node.yaml", save(dump_yaml(acme.settings))), "listeners").stdout


@parametrize_encodings(NARROW, WIDE)
def test_unclosed_quotation_mark_is_reported(acme, save):
    assert "quotation mark" in run_dry_run(acme,
                                           save('listeners:\n  a:\n    subject: a\n    description: "b\n  c: {}\n'))


def test_enum_values_are_case_insensitive_and_latin_1_is_reported(acme):
    text = dump_yaml(make_test_config())
    assert "No changes" in run_dry_run(acme, text.replace(": as2", ": AS2").replace("EZComm", "ezcomm"))
    assert "save the file as UTF-8" in run_dry_run(acme, text.replace("Größe", "Maß").encode("latin-1"))


@parametrize_encodings(NARROW, PASTED, WIDE)
def test_certificates_and_keys_load_or_report_utf_16(acme, save):
    text = dump_yaml(make_test_config())
    for path in (get_identity("acme").key, get_identity("globex").certificate):
        text = text.replace(str(path), str(acme.write(path.name, save(path.read_text()))))
    assert ("UTF-16" if save in WIDE.values() else "No changes") in run_dry_run(acme, text)


def write_tls_files(gateway, save):
    return {kind: gateway.write(f"{kind}.pem", save(Path(path).read_text())).name
            for kind, path in get_tls_identity().to_key_config().items()}


def test_tls_files_with_bom_and_surrounding_text_load():
    gateway = Gateway()
    gateway.configure(public={"tls": write_tls_files(gateway, lambda text: NARROW["bom-and-crlf"](f"{text}Grüße\n"))},
                      key_file="saved.key")
    gateway.write("saved.key", NARROW["bom-and-crlf"](base64.b64encode(os.urandom(32)).decode() + "\n"))
    with gateway:
        fetch("GET", gateway.as2_url).expect(405)


@parametrize_encodings({"cr": NARROW["cr"]}, PASTED, WIDE)
def test_check_reports_unreadable_tls_files(acme, save):
    node = acme.write("node.yaml", {**acme.settings, "public": {"tls": write_tls_files(acme, save)}})
    assert ("UTF-16" if save in WIDE.values() else "a line of its own") in acme.cli("check", node, check=False).stderr


@parametrize_encodings(NARROW, WIDE)
def test_a_schema_and_its_documents_read_the_same(acme, save):
    acme.apply(make_test_config(schema=str(acme.write("order.xsd", save(SCHEMA)))))
    edi.post(acme, save("<Größe>\n</Größe>\n"), operationID=ORDER)
    edi.post(acme, save("<Menge/>\n"), operationID=ORDER, status=422)


def test_empty_document_is_reported_as_empty(acme):
    assert "empty" in edi.post_for_reply(acme, b"", operationID=ORDER, status=422).text


@parametrize_encodings(NARROW, WIDE)
@pytest.mark.parametrize("text", [edi.make_x12(edi.make_order("A")).decode().replace("~", "~\n"),
                                  edi.make_edifact(edi.make_message("ORDERS", 1)).decode().replace("'", "'\n")],
                         ids=["x12", "edifact"])
def test_edi_parses_or_reports_utf_16(acme, save, text):
    result = acme.cli("edi", "inspect", acme.write("saved.edi", save(text)), check=False)
    assert "UTF-16" in result.stderr if save in WIDE.values() else result.returncode == 0


@parametrize_encodings(NARROW, WIDE)
@pytest.mark.parametrize("form, text", [("map", '{\n"DATA": "Größe"\n}\n'), ("xml", "<m>\n<DATA>Größe</DATA>\n</m>\n")])
def test_formatted_message_parses_or_reports_utf_16(acme, save, form, text):
    listener = acme.create_listener("saved.>")
    result = acme.cli("publish", "saved.a", acme.write("saved", save(text)), "--format", form, check=False)
    assert "UTF-16" in result.stderr if result.returncode else listener.wait().payload == "Größe".encode()


def test_password_input_is_stripped_of_bom_and_line_ending(acme):
    acme.cli("user", "add", "ada", input="\ufeffa long passphrase\r\n")
    body = json.dumps({"user": "ada", "password": "a long passphrase"})
    fetch("POST", acme.url + "/v1/session", body, {"Waybill-Console": "1"}).expect(200)
    wide = acme.cli("user", "add", "bob", input="a long passphrase\r\n".encode("utf-16"), text=False, check=False)
    assert b"UTF-8" in wide.stderr


def test_token_is_stripped_of_line_ending(acme):
    assert "erp" in acme.cli("--url", acme.url, "--token", acme.token + "\r", "listeners").stdout
