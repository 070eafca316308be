"""`apply` does not undo changes made in the console or the API, and stores no edited secret reference."""

import copy

import pytest
import yaml

from support import make_agreement, make_config, make_https_send
from support.party_changes import reset_configuration


@pytest.fixture
def config(gateway, start_server):
    """The file as it was last applied."""
    applied = make_config(make_agreement("acme", "globex", make_https_send(start_server().url, "acme", tls="off")),
                          make_agreement("acme", "initech"), partners={"hooli": {"email": "edi@hooli.example"}})
    reset_configuration(gateway)
    gateway.apply(applied)
    return applied


def get_document(gateway):
    return gateway.get("/v1/revisions/latest")["trading"]


def edit_in_console(gateway, edit):
    latest = gateway.get("/v1/revisions/latest")
    edit(latest["trading"])
    return gateway.request("PUT", "/v1/trading", latest["trading"], revision=latest["number"])


def pause_globex(document):
    document["partners"]["globex"]["paused"] = True


CONSOLE_EDITS = {
    "partners.globex.paused": pause_globex,
    "partners.umbrella": lambda document: document["partners"].update(umbrella={}),
    "partners.hooli.email": lambda document: document["partners"]["hooli"].pop("email"),
    "partners.globex.login.password": lambda document: document["partners"]["globex"]["login"].update(password="new"),
    "send.connections": lambda document: document["agreements"][0]["send"].update(connections=1),
    "agreements[acme/initech": lambda document: document["agreements"].pop(),
    "listeners.erp": lambda document: document.update(listeners={"erp": {"subject": "orders.>"}}),
}


@pytest.mark.parametrize("path", CONSOLE_EDITS)
def test_older_file_is_rejected_until_forced(gateway, config, path):
    original = get_document(gateway)
    edit_in_console(gateway, CONSOLE_EDITS[path]).expect(200)
    edited = get_document(gateway)

    result = gateway.apply(config, check=False)
    assert result.returncode != 0 and path in result.stderr and "--force" in result.stderr
    assert path in gateway.apply(config, "--dry-run").stderr
    assert get_document(gateway) == edited

    gateway.apply(config, "--force")
    assert get_document(gateway) == original


def test_rollback_counts_as_a_console_change(gateway, config):
    revision = gateway.get("/v1/node")["revision"]
    config["partners"]["initech"]["email"] = "edi@initech.example"
    gateway.apply(config)
    gateway.request("POST", f"/v1/revisions/{revision}/restore", revision=revision).expect(409)
    gateway.request("POST", f"/v1/revisions/{revision}/restore", revision=revision + 1).expect(200)
    assert "partners.initech.email" in gateway.apply(config, check=False).stderr


@pytest.mark.parametrize("has_other_edit", [False, True])
def test_file_that_includes_the_console_change_may_later_revert_it(gateway, config, has_other_edit):
    edit_in_console(gateway, pause_globex).expect(200)
    paused = copy.deepcopy(config)
    pause_globex(paused)
    if has_other_edit:
        paused["partners"]["initech"]["email"] = "edi@initech.example"
    gateway.apply(paused)
    gateway.apply(config)
    assert "paused" not in get_document(gateway)["partners"]["globex"]


def test_export_may_revert_only_the_changes_that_it_includes(gateway, config):
    edit_in_console(gateway, pause_globex).expect(200)
    exported = gateway.cli("export").stdout.replace("paused: true", "paused: false")
    edit_in_console(gateway, CONSOLE_EDITS["send.connections"]).expect(200)
    message = gateway.apply(exported, check=False).stderr
    assert "send.connections" in message and "paused" not in message

    gateway.apply(gateway.cli("export").stdout.replace("paused: true", "paused: false"))
    assert "paused" not in get_document(gateway)["partners"]["globex"]


def test_rename_in_a_file_is_compared_under_the_old_name(gateway, config):
    edit_in_console(gateway, pause_globex).expect(200)
    renamed = yaml.safe_load(gateway.cli("export").stdout)
    renamed["partners"]["globex-corp"] = {**renamed["partners"].pop("globex"), "renamed_from": "globex"}
    renamed["agreements"][0]["partner"] = "globex-corp"
    unpaused = copy.deepcopy(renamed)
    del unpaused["partners"]["globex-corp"]["paused"]
    assert "partners.globex-corp.paused" in gateway.apply(unpaused, check=False).stderr
    gateway.apply(renamed)


def save_password(gateway, password):
    return edit_in_console(gateway, lambda document: document["agreements"][0]["send"].update(password=password))


def test_edited_secret_reference_is_rejected(gateway, config):
    original = get_document(gateway)
    reference = original["agreements"][0]["send"]["password"]
    for value in [reference + "new", "new" + reference, reference[:-1], reference[1:], reference[:9], "secret:",
                  reference[:10] + "X" + reference[10:], reference[:15] + "new", reference + " ",
                  "secret:" + "0" * 64 + "new"]:
        assert "send.password" in save_password(gateway, value).expect(422).text, value
    assert get_document(gateway) == original
    save_password(gateway, "secret:new").expect(200)


@pytest.mark.parametrize("text, expected", [
    ("hosts: {}\n# a comment\rpartner: {}\n", 'unknown key "partner"'),
    ("%partners: {}\nhosts: {}\n", "directive"),
    ("partners: !include {}\n", "tag"),
    ("hosts: {acme: {as2_id: !!binary QUNNRQ==}}\n", "tag"),
    ("hosts: {}\n---\npartners: {}\n", "second document"),
    ('{"hosts": {}} {"partners": {}}', "second document"),
    ("hosts: {}\nhosts: {}\n", "duplicate key"),
    ('{"hosts": {}, "hosts": {}}', "duplicate key"),
])
def test_no_part_of_a_file_is_ignored(gateway, text, expected):
    assert expected in gateway.cli("check", gateway.write("partial.yaml", text), check=False).stderr
    assert expected in gateway.request("PUT", "/v1/trading", text.encode()).expect(422).json()["detail"]
