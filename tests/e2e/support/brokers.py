"""Real brokers on loopback, each with a private process that uses a third-party client.

A bus has `get_settings()` for waybill.yaml, `start()`, `kill()`, `connect()`, `send()` and `receive()`.
"""

import base64
import contextlib
import ctypes
import json
import os
import shutil
import signal
import socket
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from .environment import DEFAULT_TIMEOUT_SECONDS, ROOT, make_temp_directory, new_id, require, reserve_port, wait_until
from .keys import get_tls_identity

BROKERS = ROOT / "tests/brokers"
LOGIN = {"user": "erp", "password": "bus-secret-4130"}
SUFFIXES = ("INITIATOR.RESPONSE", "INITIATOR.ACK", "RESPONDER.REQUEST", "RESPONDER.ACK", "ERROR")


@dataclass
class ReceivedMessage:
    fields: dict
    body: bytes
    properties: dict = field(default_factory=dict)


class Process:
    """A server in its own process group. The constructor waits until it listens on `ports`."""

    def __init__(self, command, directory, ports):
        log = directory / "broker.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output,
                                            stderr=output, start_new_session=True)

        def is_listening(port):
            assert self.process.poll() is None, log.read_text()[-4000:]
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0
        try:
            wait_until(lambda: all(map(is_listening, ports)), command[0], timeout=5 * DEFAULT_TIMEOUT_SECONDS)
        except BaseException:
            self.kill()
            raise

    def kill(self, signal_number=signal.SIGKILL):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal_number)
            self.process.wait()


class Driver:
    """A client subprocess controlled by one JSON request per line."""

    def __init__(self, *command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __call__(self, operation, **arguments):
        line = json.dumps({"operation": operation, **arguments}, default=lambda raw: base64.b64encode(raw).decode())
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()
        response = json.loads(self.process.stdout.readline())
        if "error" in response:
            raise ConnectionError(response["error"])
        return response["result"]

    def close(self):
        self.process.kill()
        self.process.communicate()


def parse_received_message(record):
    return ReceivedMessage(record.pop("fields"), base64.b64decode(record.pop("body")), record)


class Bus:
    root = "AX.BC.BC-ACME"

    def __init__(self):
        self.directory, self.server, self.driver = make_temp_directory("bus"), None, None
        self.port, self.tls_port, self.tls = reserve_port(), reserve_port(), get_tls_identity()
        self.seen = {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        if self.driver:
            self.driver.close()

    def kill(self):
        self.server.kill()

    def send(self, suffix, body, **fields):
        return self.send_all([self.make_message(suffix, body, fields)])

    def make_message(self, suffix, body, fields, **extra):
        return {"to": f"{self.root}.{suffix}", "body": body, "fields": fields, **extra}

    def all(self, suffix, **fields):
        """Returns the messages received so far for `suffix` that have `fields`."""
        self.seen.setdefault(suffix, []).extend(self.receive(suffix))
        return [received for received in self.seen[suffix] if fields.items() <= received.fields.items()]

    def wait(self, suffix, **fields):
        return wait_until(lambda: self.all(suffix, **fields), f"{suffix} with {fields}")[0]


class Nats(Bus):
    stream = "WAYBILL_OUT_AX_BC_BC-ACME"

    def __init__(self, *options):
        super().__init__()
        self.program, self.options = shutil.which("nats-server", path=f"{os.defpath}:/usr/sbin"), options
        require(self.program and (BROKERS / "node_modules/nats").is_dir(),
                "this needs nats-server, and `npm ci` in tests/brokers")
        self.driver = Driver("node", BROKERS / "nats_client.js")

    def get_settings(self):
        return {"kind": "nats", "url": f"tls://127.0.0.1:{self.port}", "trust": str(self.tls.certificate), **LOGIN}

    def start(self, access=("--user", LOGIN["user"], "--pass", LOGIN["password"])):
        self.server = Process([self.program, "--addr", "127.0.0.1", "--port", self.port, "--jetstream",
                               "--store_dir", self.directory, "--tls", "--tlscert", self.tls.certificate,
                               "--tlskey", self.tls.key, *access, *self.options], self.directory, [self.port])

    def start_with_accounts(self, *options):
        """Starts the server with JWT authentication. Returns the path of a user's credentials file."""
        created = self.driver("accounts")
        (self.directory / "accounts.conf").write_text(json.dumps(created["configuration"]))
        (self.directory / "erp.creds").write_text(created["credentials"])
        self.start(["--config", self.directory / "accounts.conf", *options])
        return self.directory / "erp.creds"

    def connect(self, suffixes=SUFFIXES):
        self.driver("connect", **{"servers": f"localhost:{self.port}", "user": LOGIN["user"],
                                  "pass": LOGIN["password"], "tls": {"caFile": str(self.tls.certificate)}})
        for suffix in suffixes:
            self.subscribe(suffix, suffix)

    def subscribe(self, name, suffix, **extra):
        self.driver("subscribe", stream=self.stream, name=name.replace(".", "_"),
                    **{"from": f"{self.root}.*.{suffix}"}, **extra)

    def unsubscribe(self, name):
        self.driver("api", subject=f"$JS.API.CONSUMER.DELETE.{self.stream}.{name.replace('.', '_')}")
        self.seen.pop(name, None)

    def make_message(self, suffix, body, fields):
        return super().make_message(f"{fields.get('standardID', 'EZComm')}.{suffix}", body, fields)

    def send_all(self, messages):
        self.driver("send", messages=messages)

    def receive(self, name):
        return map(parse_received_message, self.driver("receive", stream=self.stream, name=name.replace(".", "_")))

    def api(self, operation, **body):
        return self.driver("api", subject=f"$JS.API.{operation}.{self.stream}", body=body)


class ActiveMq(Bus):
    def __init__(self):
        super().__init__()
        require(Path("/usr/share/activemq/lib").is_dir() and shutil.which("javac"), "this needs activemq and a JDK")
        self.openwire = f"tcp://127.0.0.1:{reserve_port()}"
        self.keys = self.directory / "keys.p12"
        subprocess.run(["openssl", "pkcs12", "-export", "-in", self.tls.certificate, "-inkey", self.tls.key,
                        "-out", self.keys, "-passout", "pass:store"], check=True)
        self.java = [BROKERS / "activemq", "-XX:TieredStopAtLevel=1"]
        self.driver = Driver(*self.java, "Client")

    def get_settings(self):
        return {"kind": "jms", "url": f"stomp+ssl://127.0.0.1:{self.tls_port}", "trust": str(self.tls.certificate),
                **LOGIN}

    def get_plain_url(self):
        return f"stomp://127.0.0.1:{self.port}"

    def start(self):
        self.server = Process([*self.java, f"-Djavax.net.ssl.keyStore={self.keys}",
                               "-Djavax.net.ssl.keyStorePassword=store", "Broker", self.directory, *LOGIN.values(),
                               self.openwire, self.get_plain_url(), self.get_settings()["url"]],
                              self.directory, [self.port, self.tls_port])

    def connect(self):
        self.driver("connect", url=self.openwire, **LOGIN)
        for suffix in SUFFIXES:
            self.subscribe(suffix, topic=suffix == "ERROR")

    def subscribe(self, suffix, topic=False):
        self.driver("subscribe", name=suffix, topic=topic, **{"from": f"{self.root}.{suffix}"})

    def send_all(self, messages):
        return self.driver("send", messages=messages)

    def receive(self, suffix):
        return map(parse_received_message, self.driver("receive", name=suffix))


class RabbitMq(Bus):
    """Its private process is Qpid Proton's Python client."""

    def __init__(self):
        super().__init__()
        installed = subprocess.run([BROKERS / "rabbitmq"], capture_output=True, text=True)
        require(installed.returncode == 0, installed.stderr)
        self.erlang_ports = reserve_port(), reserve_port()
        topic = {"source": "amq.topic", "vhost": "/", "destination": "errors", "destination_type": "queue",
                 "routing_key": f"{self.root}.ERROR", "arguments": {}}
        permissions = {"user": LOGIN["user"], "vhost": "/", "configure": ".*", "read": ".*", "write": ".*"}
        (self.directory / "definitions.json").write_text(json.dumps({
            "vhosts": [{"name": "/"}], "permissions": [permissions], "bindings": [topic],
            "users": [{"name": LOGIN["user"], "password": LOGIN["password"], "tags": []}],
            "queues": [{"name": "errors", "vhost": "/", "durable": True, "auto_delete": False, "arguments": {}}]}))
        (self.directory / "more.conf").write_text(
            f"listeners.ssl.1 = 127.0.0.1:{self.tls_port}\nssl_options.certfile = {self.tls.certificate}\n"
            f"ssl_options.keyfile = {self.tls.key}\nload_definitions = {self.directory}/definitions.json\n")

    def get_settings(self):
        return {"kind": "jms", "url": f"amqps://127.0.0.1:{self.tls_port}", "trust": str(self.tls.certificate),
                **LOGIN}

    def get_plain_url(self):
        return f"amqp://127.0.0.1:{self.port}"

    def start(self):
        self.server = Process([BROKERS / "rabbitmq", self.directory, *LOGIN.values(), self.port, *self.erlang_ports],
                              self.directory, [self.port, self.tls_port])

    def connect(self):
        from proton.utils import BlockingConnection
        self.connection = BlockingConnection(self.get_plain_url(), timeout=DEFAULT_TIMEOUT_SECONDS,
                                             allowed_mechs="PLAIN", allow_insecure_mechs=True, **LOGIN)
        self.receivers, self.senders = {}, {}
        for suffix in SUFFIXES:
            self.subscribe(suffix)

    def subscribe(self, suffix):
        queue = "errors" if suffix == "ERROR" else f"{self.root}.{suffix}"
        self.receivers[suffix] = self.connection.create_receiver(f"/queues/{queue}", credit=500)

    def send_all(self, messages):
        from proton import Delivery, Message
        ids, deliveries = [], []
        for outbound in messages:
            to, kind = outbound["to"], outbound.get("kind", "bytes")
            self.senders[to] = self.senders.get(to) or self.connection.create_sender(f"/queues/{to}")
            body = {"map": 1} if kind == "map" else outbound["body"].decode() if kind == "text" else outbound["body"]
            ids.append(outbound.get("id", new_id("ID:")))
            message = Message(body, id=ids[-1], durable=True, inferred=kind == "bytes", ttl=outbound.get(
                "ttl", 0) / 1000, properties=outbound["fields"], correlation_id=outbound.get("correlation"))
            deliveries.append(self.senders[to].link.send(message))
        self.connection.wait(lambda: all(delivery.remote_state == Delivery.ACCEPTED for delivery in deliveries))
        return ids

    def receive(self, suffix):
        from proton import Timeout
        with contextlib.suppress(Timeout):
            while True:
                message = self.receivers[suffix].receive(timeout=0.05)
                self.receivers[suffix].accept()
                text = isinstance(message.body, str)
                yield ReceivedMessage(message.properties, message.body.encode() if text else bytes(message.body),
                                      {"kind": "text" if text else "bytes", "correlation": message.correlation_id,
                                       "persistent": message.durable, "expires": message.ttl > 0})


class DirectoryBus(Bus):
    """The bus of a directory bridge. `kill` makes the exchange directory unavailable."""

    def __init__(self):
        super().__init__()
        self.path, self.read = self.directory / "exchange", set()

    def get_settings(self):
        return {"kind": "directory", "path": str(self.path), "steady_for": "100ms"}

    def start(self):
        if (self.directory / "away").exists():
            self.path.unlink()
            (self.directory / "away").rename(self.path)

    def kill(self):
        if self.path.is_dir():
            # Swap it atomically with a file, so that the gateway cannot recreate the directory.
            (self.directory / "away").touch()
            swap_paths(self.path, self.directory / "away")

    def connect(self):
        pass

    def make_message(self, suffix, body, fields):
        fields = dict(fields)
        if suffix == "RESPONDER.RESPONSE":
            return self.path / "responses" / f"{fields.pop('closure')}.xml", body, fields
        directory = self.path / "outbox" / fields.pop("standardID", "EZComm") / fields.pop("toTp")
        return directory / new_id(), body, fields

    def send_all(self, messages):
        for path, body, fields in messages:
            path.parent.mkdir(parents=True, exist_ok=True)
            if fields:
                Path(f"{path}.fields.json").write_text(json.dumps(fields))
            path.write_bytes(body)

    def receive(self, suffix):
        for path in set(self.path.glob(f"outcomes/*/*/*.{suffix}*.json")) - self.read:
            self.read.add(path)
            fields = json.loads(path.read_text())
            yield ReceivedMessage(fields, (self.path / fields["file"]).read_bytes() if "file" in fields else b"")


def swap_paths(first_path, second_path):
    at_cwd, rename_exchange = -100, 2
    assert ctypes.CDLL(None).renameat2(at_cwd, bytes(first_path), at_cwd, bytes(second_path), rename_exchange) == 0
