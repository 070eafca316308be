"""ACME's two nodes on one PostgreSQL, a gateway for its partners, and a proxy on every connection."""

import contextlib
import secrets

from support import (Gateway, Postgres, edi, make_agreement, make_as2_send, make_config, make_https_send,
                     make_temp_directory, wait_until)
from support.api import Api
from support.gateway import SANITIZER_REPORT

from .disk import Disk, get_mount_error
from .proxy import Proxy

NOTIFY, SYNC, ASYNC = "BC/1.0/Notify", "Orders/1.0/Quote", "Orders/1.0/Order"
SYNC_TIMEOUT = 20
OPERATIONS = {SYNC: {"type": "sync", "timeout": f"{SYNC_TIMEOUT}s"}, ASYNC: {"type": "async"}}
# Each partner's AS2 MDN mode, or "https" for plain HTTPS.
PARTNERS = {"globex": "sync", "initech": "async", "hooli": "https", "umbrella": "sync", "stark": "async"}
# These partners exchange X12; the others exchange arbitrary documents.
EDI_SETTINGS = {"umbrella": {}, "stark": {"batch": {"count": 3, "every": "2s"}}}
LISTENER = "erp"
# A node exits on these errors during startup, and its supervisor restarts it.
EXPECTED_STARTUP_ERRORS = ("the database is not available", "No space left on device")


def _make_agreement(host, partner, mode, url):
    retry = {"first": "100ms", "max": "1s"}
    if mode == "https":
        send = make_https_send(f"{url}/EZComm", host, retry=retry, tls=None if url.startswith("https") else "off")
    else:
        send = make_as2_send(f"{url}/as2", receipt=mode, retry=retry)
    settings = EDI_SETTINGS.get(partner if host == "acme" else host)
    if settings is None:
        return make_agreement(host, partner, send, operations=OPERATIONS)
    return make_agreement(host, partner, send, standard=edi.X12, edi=settings)


class ChaosEnvironment(contextlib.ExitStack):
    """ACME's public port is plain HTTP, so that its proxy can match markers. The partners' port uses TLS."""

    def __enter__(self):
        with contextlib.ExitStack() as cleanup:
            cleanup.push(self)
            self._build()
            cleanup.pop_all()
        return self

    def _register_cleanup(self, resource):
        self.callback(resource.close)
        return resource

    def _build(self):
        self.crashes, self._ready_processes = [], set()
        self.mount_error = get_mount_error()
        self.disks = {} if self.mount_error else {name: self._register_cleanup(Disk())
                                                  for name in ("payloads", "database")}
        shared = make_temp_directory("shared")
        directories = {name: self.disks[name].path if self.disks else shared for name in ("payloads", "database")}
        self.postgres = self.enter_context(Postgres(data=directories["database"] / "postgres" if self.disks else None))

        self.public, self.private, self.outbound = (self._register_cleanup(Proxy()) for _ in range(3))
        public_url, partner_url = f"http://127.0.0.1:{self.public.port}", f"https://127.0.0.1:{self.outbound.port}"
        common = {"key_file": str(shared / "master.key"), "payloads": str(directories["payloads"] / "payloads"),
                  "public": {"url": public_url}, "private": {"admin_token": secrets.token_hex(24)}}
        self.links = [self._register_cleanup(Proxy(self.postgres.port)) for _ in range(2)]
        self.nodes = [self._register_cleanup(Gateway("acme", tls=False, database=self._make_proxied_url(link),
                                                     **common)) for link in self.links]
        self.partner = self._register_cleanup(Gateway("partners", public={"url": partner_url}))
        self.gateways = [*self.nodes, self.partner]
        self.public.targets += [node.public_port for node in self.nodes]
        self.private.targets += [node.private_port for node in self.nodes]
        self.outbound.targets.append(self.partner.public_port)
        self.acme = Api(f"http://127.0.0.1:{self.private.port}", self.nodes[0].token, "BC-ACME")

        self.partner.start(wait=False)
        self._configure(self.nodes[0].start(),
                        [_make_agreement("acme", *item, partner_url) for item in PARTNERS.items()])
        self._configure(self.partner.wait_until_ready(),
                        [_make_agreement(name, "acme", mode, public_url) for name, mode in PARTNERS.items()])
        self.restart_failed()

    def _make_proxied_url(self, link):
        return self.postgres.url.replace(f":{self.postgres.port}/", f":{link.port}/")

    @staticmethod
    def _configure(gateway, agreements):
        document = make_config(*agreements, listeners={LISTENER: {"subject": f"AX.BC.{gateway.installation}.>"}})
        for name, party in (document["hosts"] | document["partners"]).items():
            party.update(edi.make_identities(name))
        gateway.apply(document)

    def kill(self, gateway):
        self._reap_exited(gateway)
        if gateway.process:
            gateway.kill()

    def restart_failed(self):
        """Restarts every stopped process, like a supervisor, and waits until all gateways are ready."""
        def restart_and_check():
            if not self.postgres.is_alive():
                self.postgres.kill()
                self.postgres.start()
            return all([self._ensure_running(gateway) for gateway in self.gateways])
        wait_until(restart_and_check, "every gateway to be ready", timeout=180)

    def _ensure_running(self, gateway):
        self._reap_exited(gateway)
        if not gateway.process:
            gateway.start(wait=False)
        with contextlib.suppress(AssertionError):
            if gateway.is_ready():
                self._ready_processes.add(gateway.process)
                return True
        return False

    def _reap_exited(self, gateway):
        """Reaps `gateway` if it has exited, and records an unexpected exit in `crashes`."""
        process = gateway.process
        if not process or process.poll() is None:
            return
        log_tail = gateway.log[-2000:]
        failed_at_startup = (process.returncode == 1 and process not in self._ready_processes
                             and not SANITIZER_REPORT.search(log_tail))
        if not (failed_at_startup
                and any(error_text in log_tail.splitlines()[-1] for error_text in EXPECTED_STARTUP_ERRORS)):
            self.crashes.append(f"{gateway.name} ended with {process.returncode}: {log_tail}")
        gateway.process = None
