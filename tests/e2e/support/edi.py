"""Builds X12 and EDIFACT interchanges, and parses them with third-party parsers."""

import base64
import itertools
import json
import re
import subprocess
from urllib.parse import urlencode

from .environment import ROOT, new_id, require
from .http import fetch
from .trading import make_agreement, make_config, make_host, make_https_send, make_login, make_partner

X12, EDIFACT = "EDI-X12", "EDI-EDIFACT"
_numbers = itertools.count(1000)


def make_identities(name):
    return {"x12": {"qualifier": "ZZ", "id": name.upper()}, "edifact": {"qualifier": "ZZ", "id": name.upper()}}


def make_parties(host_name, *partner_names):
    """Returns the `hosts` and `partners` arguments of make_config()."""
    return {"hosts": {host_name: make_host(host_name, **make_identities(host_name))},
            "partners": {name: make_partner(name, **make_identities(name)) for name in partner_names}}


def make_x12_set(kind, number, *segments, count=None):
    return "~".join([f"ST*{kind}*{number:04}", *segments, f"SE*{count or len(segments) + 2}*{number:04}~"])


def make_order(po, number=1, **extra):
    return make_x12_set("850", number, f"BEG*00*SA*{po}**20270102", "PO1*1*10*EA*9.95", **extra)


def make_x12(*sets, sender="GLOBEX", receiver="ACME", control=None, code="PO", version="004010", ta1=0, usage="P",
             group=None):
    control = control or next(_numbers)
    group = group or control
    repetition = "U" if version.startswith("004010") else "^"
    return (f"ISA*00*{'':10}*00*{'':10}*ZZ*{sender:15}*ZZ*{receiver:15}*270102*1200*{repetition}*{version[:5]}"
            f"*{control:09}*{ta1}*{usage}*>~GS*{code}*{sender}-APP*{receiver}-APP*20270102*1200*{group}*X*{version}~"
            f"{''.join(sets)}GE*{len(sets)}*{group}~IEA*1*{control:09}~").encode()


def make_message(kind, number, *segments, count=None):
    return "'".join([f"UNH+{number}+{kind}:D:96A:UN", *segments, f"UNT+{count or len(segments) + 2}+{number}'"])


def make_edifact(*messages, sender="GLOBEX", receiver="ACME", control=None):
    control = control or next(_numbers)
    return (f"UNB+UNOC:3+{sender}:ZZ+{receiver}:ZZ+270102:1200+{control}'{''.join(messages)}"
            f"UNZ+{len(messages)}+{control}'").encode("latin-1")


def post_for_reply(gateway, body, sender="globex", status=200, **query):
    credentials = base64.b64encode("{user}:{password}".format(**make_login(sender)).encode()).decode()
    return fetch("POST", f"{gateway.ezcomm_url}?{urlencode(query)}", body,
                 {"Authorization": f"Basic {credentials}"}).expect(status)


def post(gateway, body, sender="globex", status=200, **query):
    """Over plain HTTPS. Returns the transactionID."""
    query.setdefault("transID", new_id())
    post_for_reply(gateway, body, sender, status, **query)
    return query["transID"]


def publish(gateway, body, to="globex", standard=X12, status=202, **fields):
    fields.setdefault("transactionID", new_id())
    body = body.encode() if isinstance(body, str) else body
    subject = gateway.make_subject("INITIATOR.REQUEST", standard)
    return gateway.publish(subject, body, toTp=to, **fields).expect(status).json()


def parse_interchange(interchange):
    """Returns the segments as lists, parsed by npm's node-x12 in strict mode or by edifact."""
    directory = ROOT / "tests/edi_parsers"
    require((directory / "node_modules").is_dir(), f"run npm ci in {directory}")
    result = subprocess.run(["node", directory / "read.js"], input=interchange, capture_output=True)
    assert result.returncode == 0, f"{interchange}\n{result.stderr.decode()}"
    return json.loads(result.stdout)


def filter_segments(segments, *tags):
    return [segment for segment in segments if segment[0] in tags]


def make_edi_config(url, settings_by_partner, standards=(X12,), **send):
    """One plain HTTP agreement per partner and standard. The settings apply to the EDI standards."""
    return make_config(*(make_agreement("acme", name, make_https_send(url, tls="off", **send), standard=standard,
                                        edi=None if standard == "EZComm" else settings)
                         for name, settings in settings_by_partner.items() for standard in standards),
                       **make_parties("acme", *settings_by_partner))


def post_997(gateway, group_control, *segments, sender="globex"):
    """For a group of orders. Returns the conversation of the file."""
    content = make_x12(make_x12_set("997", 1, f"AK1*PO*{group_control}", *segments), code="FA", sender=sender.upper())
    return post_file(gateway, content, sender)


def post_file(gateway, content, sender="globex"):
    """Returns the conversation of the file, once it has ended."""
    rows = gateway.list_conversations(transactionID=post(gateway, content, sender))
    return gateway.get_conversation(rows[-1], wait="20s")


def get_group_control(interchange):
    return re.search(rb"~GS(?:\*[^*]*){5}\*(\d+)", interchange)[1].decode()
