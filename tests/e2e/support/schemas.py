"""tests/upgrades has one backup of a seeded gateway per released schema. tests/upgrades/record runs this."""

import hashlib
import json
import tarfile

from .environment import ROOT
from .gateway import Gateway
from .seed_data import seed_gateway

FIXTURE_DIRECTORY = ROOT / "tests/upgrades"


def get_migration_digests():
    """Their digests, by name and in order."""
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest()
            for path in sorted((ROOT / "db/migrations").glob("*.sql"))}


def get_newest_fixture_path():
    return FIXTURE_DIRECTORY / f"schema-{len(get_migration_digests()):04}.tar.xz"


def read_archive_member(fixture, name):
    with tarfile.open(fixture) as archive:
        return archive.extractfile(name).read()


def record_fixture():
    with Gateway() as acme:
        acme.write("facts.json", json.dumps({**seed_gateway(acme), "migrations": get_migration_digests()}, indent=1))
        acme.stop()
        assert f"with schema {len(get_migration_digests())} " in acme.cli("backup",
                                                                          "backup.tar").stderr, "the binary is stale"
        with tarfile.open(get_newest_fixture_path(), "w:xz") as archive:
            for name in ("facts.json", "backup.tar"):
                archive.add(acme.directory / name, name)
    print(f"Wrote {get_newest_fixture_path().relative_to(ROOT)}")
