"""The private API, as a private process uses it."""

import base64
import json
from urllib.parse import quote, urlencode

from .environment import new_id, wait_until
from .http import fetch

FINAL_STATES = ("completed", "failed", "cancelled")


class Message(dict):
    """One message of a pull."""

    def __init__(self, api, pulled):
        super().__init__(pulled)
        self._api = api
        self.subject, self.fields, self.delivery = pulled["subject"], pulled["fields"], pulled["delivery"]

    @property
    def payload(self):
        if "payloadUrl" in self:
            return self._api.request("GET", self["payloadUrl"]).expect(200).body
        return base64.b64decode(self.get("payload", ""))


class Listener:
    """A certified listener that records pulled messages in `seen`, and confirms them if `confirms` is set."""

    def __init__(self, api, name, confirms=True):
        self.api, self.name, self.confirms, self.seen = api, name, confirms, []

    def pull(self, wait="0s"):
        messages = self.api.pull(self.name, wait=wait, lease="10m")
        if messages and self.confirms:
            self.api.confirm(self.name, messages)
        self.seen += messages
        return messages

    def _filter_messages(self, suffix, transaction, fields):
        expected = {**fields, **({"transactionID": transaction} if transaction else {})}
        return [m for m in self.seen if m.subject.endswith(suffix) and expected.items() <= m.fields.items()]

    def wait(self, suffix="", transaction=None, **fields):
        """Waits for the first message whose subject ends with `suffix` and that has `fields`."""
        def poll_result():
            if not self._filter_messages(suffix, transaction, fields):
                self.pull(wait="1s")
            return self._filter_messages(suffix, transaction, fields)
        return wait_until(poll_result, f"{suffix} {transaction or ''} {fields} at {self.name}")[0]

    def all(self, suffix="", transaction=None, **fields):
        """Returns every matching message that has been committed so far."""
        while self.pull():
            pass
        return self._filter_messages(suffix, transaction, fields)


class Api:
    def __init__(self, url, token, installation):
        self.url, self.token, self.installation = url, token, installation

    def make_subject(self, suffix, standard="EZComm"):
        return f"AX.BC.{self.installation}.{standard}.{suffix}"

    def request(self, method, path, body=None, headers=None, **query):
        """Sends a dict `body` as JSON. Returns the Reply for any status."""
        sent = {"Authorization": f"Bearer {self.token}"}
        if isinstance(body, dict):
            body, sent["Content-Type"] = json.dumps(body).encode(), "application/json"
        target = self.url + path + (f"?{urlencode(query)}" if query else "")
        return fetch(method, target, body, {**sent, **(headers or {})})

    def get(self, path, **query):
        return self.request("GET", path, **query).expect(200).json()

    def publish(self, subject, body=b"", headers=None, **fields):
        return self.request("POST", f"/v1/subjects/{quote(subject)}", body, headers, **fields)

    def send(self, body, to, **fields):
        """Publishes INITIATOR.REQUEST; returns {"conversation", "transactionID", "duplicate"}."""
        fields.setdefault("transactionID", new_id())
        return self.publish(self.make_subject("INITIATOR.REQUEST"), body, toTp=to, **fields).expect(202).json()

    def register(self, name, subject, **extra):
        body = {"subject": subject, **extra}
        return self.request("PUT", f"/v1/listeners/{name}", body).expect(200, 201).json()

    def create_listener(self, subject, name=None, confirms=True, **extra):
        name = name or new_id("listener")
        self.register(name, subject, **extra)
        return Listener(self, name, confirms)

    def pull(self, name, **query):
        reply = self.request("POST", f"/v1/listeners/{name}/pull", **query).expect(200)
        return [Message(self, pulled) for pulled in reply.json()["messages"]]

    def settle(self, name, verb, messages, **extra):
        """`verb` is confirm, reject or extend."""
        body = {"deliveries": [m.delivery for m in messages], **extra}
        return self.request("POST", f"/v1/listeners/{name}/{verb}", body).expect(200).json()

    def confirm(self, name, messages):
        return self.settle(name, "confirm", messages)

    def list_conversations(self, **query):
        return self.get("/v1/conversations", **query)["conversations"]

    def get_conversation(self, conversation, **query):
        """Includes events. `conversation` is an id, a send() result, a Message or a list_conversations() row."""
        if isinstance(conversation, Message):
            conversation = conversation.fields
        if isinstance(conversation, dict):
            conversation = conversation.get("conversation") or conversation["id"]
        return self.get(f"/v1/conversations/{conversation}", **query)

    def wait_for_state(self, conversation, state):
        """Returns the conversation; fails at once if it ends in another state."""
        def poll_result():
            found = self.get_conversation(conversation, **({"wait": "2s"} if state in FINAL_STATES else {}))
            assert found["state"] == state or found["state"] not in FINAL_STATES, json.dumps(found, indent=1)
            return found["state"] == state and found
        return wait_until(poll_result, f"{conversation} to be {state}")
