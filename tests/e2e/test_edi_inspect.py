"""`waybill edi inspect`, on third-party files."""

import csv
import json
import subprocess

from support import get_binary_path, get_corpus_path
from support.edi import make_order, make_x12


def run_inspect(path, *options, content=None):
    return subprocess.run([get_binary_path(), "edi", "inspect", path, *options], input=content, capture_output=True)


def test_corpus_files_match_manifest():
    directory = get_corpus_path() / "edi"
    with (directory / "manifest.tsv").open() as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    assert len(rows) > 50
    for row in rows:
        result = run_inspect(directory / row["file"], "--json")
        report = json.loads(result.stdout)
        found = report["interchanges"]
        types = [document["type"] for interchange in found for document in interchange["documents"]]
        valid = row["envelope_valid"] != "no"
        assert (report["valid"], result.returncode) == (valid, 0 if valid else 1), (row["file"], report["errors"])
        assert [error["code"] for error in report["errors"][:1]] == row["errors"].split("(")[:not valid], row["file"]
        assert {"standard": found[0]["standard"], "interchanges": str(len(found)), "sets": str(len(types)),
                "groups": str(sum(interchange["groups"] for interchange in found)), "set_types": "|".join(types),
                "senders": "|".join(interchange["sender"] for interchange in found),
                "receivers": "|".join(interchange["receiver"] for interchange in found),
                "control_numbers": "|".join(interchange["controlNumber"] for interchange in found),
                }.items() <= row.items(), (row["file"], report)


def test_each_error_is_reported_with_position():
    content = make_x12(make_order("A", 1, count=9), make_order("B", 2),
                       control=7).replace(b"IEA*1*000000007", b"IEA*1*000000008")
    result = run_inspect("-", content=content)
    lines = result.stdout.decode().splitlines()
    assert result.returncode == 1
    assert lines[2:4] == ["    850 0001  FAULTY", "    850 0002"]
    assert lines[4] == ("SE-count: the count of segments in SE01 says 9, and is 4 "
                        f"(segment 6, byte {content.index(b'SE*9')})")
    assert lines[5].startswith("IEA-control-mismatch") and "segment 12" in lines[5]


def test_non_edi_input_is_reported():
    for content in (b"", b"<order/>", b"ISAAC NEWTON"):
        result = run_inspect("-", "--json", content=content)
        assert result.returncode == 1 and json.loads(result.stdout)["errors"][0]["code"] == "not-EDI"
