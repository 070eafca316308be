"""Simulated private processes of both parties. They follow docs/api.md and record every delivery."""

import base64
import hashlib
import http.client
import itertools
import random
import re
import threading
from dataclasses import dataclass

from support import edi

from .environment import ASYNC, EDI_SETTINGS, LISTENER, NOTIFY, PARTNERS, SYNC

PUBLISHERS, WORKERS = 3, 2
# Mean interval between the requests of one publisher.
MEAN_PAUSE_SECONDS = 0.6
# Matches the envelope-independent part of an X12 order, and captures its number.
ORDER = re.compile(rb"BEG\*00\*SA\*([^*]*).*?~(?=SE\*)")


def compute_digest(payload):
    return hashlib.sha256(payload).hexdigest()


def generate_payload(name):
    """Returns bytes seeded by `name`: mostly small, some near the inline limit, one in eight stored as a file."""
    rng = random.Random(name)
    min_size, max_size = rng.choices([(32, 8_000), (20_000, 270_000), (270_000, 900_000)], [13, 1, 2])[0]
    return rng.randbytes(rng.randrange(min_size, max_size))


def generate_reply(transaction):
    return generate_payload(f"reply to {transaction}")


@dataclass(frozen=True)
class Request:
    transaction: str
    sender: str
    receiver: str
    operation: str = NOTIFY

    @property
    def is_edi(self):
        return bool(EDI_SETTINGS.keys() & {self.sender, self.receiver})

    @property
    def payload(self):
        return edi.make_order(self.transaction).encode() if self.is_edi else generate_payload(self.transaction)

    @property
    def digest(self):
        return compute_digest(ORDER.search(self.payload)[0] if self.is_edi else self.payload)


@dataclass(frozen=True)
class Delivery:
    installation: str
    suffix: str
    transaction: str
    id: str
    sequence: int
    attempt: int
    fields: dict
    digest: str


class _Stopped(Exception):
    pass


class Traffic:
    def __init__(self, environment, seed):
        self.environment, self.seed = environment, seed
        self.acknowledged, self.deliveries, self.unexpected_responses = [], [], []
        # The attempt under which each message's confirmation was acknowledged.
        self.confirmed = {}
        self._publishers, self._workers = [], []
        self._publishing_stopped, self._stopped = threading.Event(), threading.Event()

    def start_publishing(self):
        self._publishers = [self._thread(self._publish_steadily, is_outbound, number)
                            for is_outbound in (True, False) for number in range(PUBLISHERS)]

    def start_listening(self):
        self._workers = [self._thread(self._work, api)
                         for api in (self.environment.acme, self.environment.partner) * WORKERS]

    def stop_publishing(self):
        self._publishing_stopped.set()

    @property
    def publishing(self):
        return any(thread.is_alive() for thread in self._publishers)

    def close(self):
        self._publishing_stopped.set()
        self._stopped.set()
        for thread in self._publishers + self._workers:
            thread.join()

    def publish(self, request):
        """Never republishes an acknowledged request, so that a lost message is detectable."""
        api = self.environment.acme if request.sender == "acme" else self.environment.partner
        subject = api.make_subject("INITIATOR.REQUEST", edi.X12 if request.is_edi else "EZComm")
        if self._call(api, "POST", f"/v1/subjects/{subject}", request.payload, transactionID=request.transaction,
                      fromTp=request.sender, toTp=request.receiver,
                      **({} if request.is_edi else {"operationID": request.operation})):
            self.acknowledged.append(request)

    def _thread(self, work, *arguments):
        def run():
            try:
                work(*arguments)
            except _Stopped:
                pass
            except Exception as error:
                self.unexpected_responses.append(f"{work.__name__} ended with {error!r}")
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _call(self, api, method, path, body=None, extra_statuses=(), **query):
        """Retries after status 503 or a connection error. Records any other failure and returns None."""
        while not self._stopped.is_set():
            try:
                reply = api.request(method, path, body, **query)
            except (OSError, http.client.HTTPException):
                reply = None
            # http.client reports truncated headers as a response with an empty body.
            if not reply or not reply.body or reply.status == 503:
                self._stopped.wait(0.1)
            elif reply.status in (200, 202, *extra_statuses):
                return reply
            else:
                return self.unexpected_responses.append(f"{method} {path} {query}: {reply.status} {reply.text}")
        raise _Stopped

    def _publish_steadily(self, is_outbound, number):
        name = f"{self.seed}-{'out' if is_outbound else 'in'}-{number}"
        rng = random.Random(name)
        for count in itertools.count():
            if self._publishing_stopped.wait(rng.expovariate(1 / MEAN_PAUSE_SECONDS)):
                return
            partner = rng.choices(list(PARTNERS), [1 if name_key in EDI_SETTINGS else 3 for name_key in PARTNERS])[0]
            parties = ["acme", partner]
            operation = NOTIFY if partner in EDI_SETTINGS else rng.choices([NOTIFY, ASYNC, SYNC], [4, 1, 1])[0]
            self.publish(Request(f"{name}-{count}", *(parties if is_outbound else reversed(parties)), operation))

    def _work(self, api):
        listener = f"/v1/listeners/{LISTENER}"
        while True:
            pulled = self._call(api, "POST", f"{listener}/pull", max=20, wait="1s", lease="4s")
            messages = pulled.json()["messages"] if pulled else []
            for message in messages:
                self._handle(api, message)
            body = {"deliveries": [message["delivery"] for message in messages]}
            if messages and (settled := self._call(api, "POST", f"{listener}/confirm", body)):
                self.confirmed.update({message["id"]: message["attempt"] for message in messages
                                       if message["delivery"] not in settled.json()["stale"]})

    def _handle(self, api, message):
        fields, suffix = message["fields"], message["subject"].split(".", 4)[4]
        payload = base64.b64decode(message.get("payload", ""))
        if "payloadUrl" in message and (fetched := self._call(api, "GET", message["payloadUrl"])):
            payload = fetched.body
        transaction = fields.get("transactionID")
        # A set that came in a batch has the batch's transactionID.
        if (suffix, fields.get("standardID")) == ("RESPONDER.REQUEST", edi.X12):
            payload, number = ORDER.search(payload).group(0, 1)
            transaction = number.decode()
        self.deliveries.append(Delivery(api.installation, suffix, transaction, message["id"], message["sequence"],
                                        message["attempt"], fields, compute_digest(payload)))
        if suffix == "RESPONDER.REQUEST" and fields["operationID"] in (SYNC, ASYNC):
            late_statuses = (409,) if fields["operationID"] == SYNC else ()
            self._call(api, "POST", f"/v1/subjects/{api.make_subject('RESPONDER.RESPONSE')}",
                       generate_reply(transaction), extra_statuses=late_statuses, closure=fields["closure"])
