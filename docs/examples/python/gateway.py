"""The few calls of the private API that the examples need."""

import base64
import json
import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode
from urllib.request import Request, urlopen


def call(method: str, path: str, body: bytes | None = None, **query: str) -> bytes:
    headers = {"Authorization": f"Bearer {os.environ['WAYBILL_TOKEN']}", "Content-Type": "text/plain"}
    url = os.environ["WAYBILL_URL"] + path + (f"?{urlencode(query)}" if query else "")
    with urlopen(Request(url, body, headers, method=method), timeout=60) as response:
        return bytes(response.read())


def subject(suffix: str) -> str:
    node = json.loads(call("GET", "/v1/node"))
    return f"{node['prefix']}.{node['installation']}.EZComm.{suffix}"


def publish(suffix: str, payload: bytes, **fields: str) -> None:
    call("POST", f"/v1/subjects/{subject(suffix)}", payload, **fields)


def register(name: str, suffix: str) -> None:
    call("PUT", f"/v1/listeners/{name}", json.dumps({"subject": subject(suffix)}).encode())


def messages(name: str) -> Iterator[dict[str, Any]]:
    """Each comes again unless it is confirmed."""
    while True:
        yield from json.loads(call("POST", f"/v1/listeners/{name}/pull", max="1", wait="20s"))["messages"]


def payload(message: dict[str, Any]) -> bytes:
    if "payloadUrl" in message:
        return call("GET", message["payloadUrl"])
    return base64.b64decode(message["payload"])


def confirm(name: str, message: dict[str, Any]) -> None:
    call("POST", f"/v1/listeners/{name}/confirm", json.dumps({"deliveries": [message["delivery"]]}).encode())
