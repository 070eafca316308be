"""Injects faults in rounds. The seed determines their order within a round, their victims and the pauses."""

import collections
import contextlib
import functools
import itertools
import os
import random
import signal
import time

from support import wait_until
from support.environment import DEFAULT_TIMEOUT_SECONDS

from .proxy import DOWN, UP, DisconnectRule

COMMIT = b"COMMIT"
# Longer than a lease and than PostgreSQL's idle transaction timeout.
FREEZE_SECONDS = 12
# (name, direction, forwarded_fraction, marker). With an empty marker, a random number of reads is skipped.
ANY_STAGE = [("on the way there", UP, 0.5, b""), ("on the way back", DOWN, 0.5, b"")]
HTTP_STAGES = [("in a request's headers", UP, 0.02, b"POST /"), ("in a request", UP, 0.9, b"POST /"),
               ("after a request", UP, 1, b"POST /"), ("before a success", DOWN, 0, b"HTTP/1.1 20"),
               ("in a success's headers", DOWN, 0.1, b"HTTP/1.1 20"), ("in a success", DOWN, 0.9, b"HTTP/1.1 20"),
               *ANY_STAGE]
TLS_STAGES = [("in the handshake", DOWN, 0.5, b"\x16\x03\x03"), ("after bytes went there", UP, 1, b""),
              ("before bytes came back", DOWN, 0, b""), *ANY_STAGE]
DATABASE_STAGES = [("before COMMIT", UP, 0, COMMIT), ("just after COMMIT", UP, 1, COMMIT),
                   ("before COMMIT's answer", DOWN, 0, COMMIT), *ANY_STAGE]


class FaultInjector:
    def __init__(self, environment, seed):
        self.environment, self.rng = environment, random.Random(seed)
        self.kill_count, self._fault_counts, self._disconnects = 0, collections.Counter(), []

    def inject_faults(self, kills):
        """Runs complete rounds until at least `kills` processes have been killed."""
        for number in itertools.takewhile(lambda _: self.kill_count < kills, itertools.count()):
            faults = self._build_round(number)
            self.rng.shuffle(faults)
            for fault in faults:
                fault()
        # Remove the rules that have not triggered.
        for _, proxy, rule in self._disconnects:
            proxy.remove_rule(rule)

    def count_faults(self):
        """Counts the injected faults by name, excluding disconnect rules that never triggered."""
        return self._fault_counts + collections.Counter(name for name, _, rule in self._disconnects
                                                        if rule.triggered.is_set())

    def _build_round(self, number):
        environment, partial = self.environment, functools.partial
        links = {"the public port": ([environment.public], HTTP_STAGES), "the private port": (
            [environment.private], HTTP_STAGES), "the partner": ([environment.outbound], TLS_STAGES),
                 "the database": (environment.links, DATABASE_STAGES)}
        return [*[self._kill_node] * 4, *[partial(self._kill_committing_node, "before", 0)] * 2,
                *[partial(self._kill_committing_node, "just after", 1)] * 4,
                *[partial(self._kill_responding_node, "a partner", environment.public, b"HTTP/1.1 200")] * 3,
                *[partial(self._kill_responding_node, "a publisher", environment.private, b"HTTP/1.1 202")] * 2,
                self._kill_both_nodes, self._kill_postgres, self._kill_committing_postgres, self._kill_partner,
                *(partial(self._schedule_disconnect, link_name, proxies, *stage)
                  for link_name, (proxies, stages) in links.items() for stage in stages),
                *(partial(self._disconnect_all, link_name, proxies) for link_name, (proxies, _) in links.items()),
                *(self._build_disk_faults() if environment.disks else []),
                # Freezing is slow, so short runs skip it.
                *([self._freeze_node] if number % 8 == 1 else []),
                ]

    def _build_disk_faults(self):
        environment, partial = self.environment, functools.partial
        database = (environment.disks["database"], [environment.postgres])
        return [partial(self._fill_disk, "the payloads", environment.disks["payloads"], environment.nodes),
                partial(self._fill_disk, "PostgreSQL's tables", *database),
                partial(self._fill_disk, "PostgreSQL's log", *database, b"PANIC", self._switch_log)]

    def _pause(self, max_seconds):
        time.sleep(self.rng.uniform(0, max_seconds))

    def _recover(self, name, kills=1):
        self._fault_counts[name] += 1
        self.kill_count += kills
        self._pause(0.1)
        self.environment.restart_failed()
        self._pause(0.3)

    def _wait_for_disconnect(self, proxy, direction, forwarded_fraction, marker, on_disconnect):
        """Adds a DisconnectRule, and blocks until it has triggered and `on_disconnect` has run."""
        rule = proxy.add_rule(DisconnectRule(direction, forwarded_fraction, marker, on_disconnect=on_disconnect))
        assert rule.triggered.wait(DEFAULT_TIMEOUT_SECONDS), f"traffic has stopped: no {marker} went {direction}"

    def _kill_node(self):
        self.environment.kill(self.rng.choice(self.environment.nodes))
        self._recover("kill a node at any moment")

    def _kill_both_nodes(self):
        for node in self.environment.nodes:
            self.environment.kill(node)
        self._recover("kill both nodes", kills=2)

    def _kill_committing_node(self, when, forwarded_fraction):
        node, link = self.rng.choice(list(zip(self.environment.nodes, self.environment.links)))
        self._wait_for_disconnect(link, UP, forwarded_fraction, COMMIT, lambda _: self.environment.kill(node))
        self._recover(f"kill a node {when} COMMIT")

    def _kill_responding_node(self, client_name, proxy, status):
        nodes = dict(zip(proxy.targets, self.environment.nodes))
        self._wait_for_disconnect(proxy, DOWN, 1, status, lambda port: self.environment.kill(nodes[port]))
        self._recover(f"kill a node as it acknowledges to {client_name}")

    def _kill_postgres(self):
        self.environment.postgres.kill()
        self._recover("kill PostgreSQL at any moment")

    def _kill_committing_postgres(self):
        self._wait_for_disconnect(self.rng.choice(self.environment.links), UP, 1, COMMIT,
                                  lambda _: self.environment.postgres.kill())
        self._recover("kill PostgreSQL just after COMMIT")

    def _kill_partner(self):
        self.environment.kill(self.environment.partner)
        self._recover("kill the partners' gateway")

    def _schedule_disconnect(self, link_name, proxies, stage, direction, forwarded_fraction, marker):
        """Adds a DisconnectRule without waiting; it triggers while later faults are injected."""
        proxy, skip = self.rng.choice(proxies), 0 if marker else self.rng.randrange(12)
        self._disconnects.append((f"cut {link_name} {stage}", proxy,
                                  proxy.add_rule(DisconnectRule(direction, forwarded_fraction, marker, skip))))

    def _disconnect_all(self, link_name, proxies):
        for proxy in proxies:
            proxy.disconnect_all()
        self._fault_counts[f"cut {link_name} everywhere at once"] += 1

    def _freeze_node(self):
        """Suspends a node until its leases have expired and its work has failed over."""
        process = self.rng.choice(self.environment.nodes).process
        process.send_signal(signal.SIGSTOP)
        time.sleep(FREEZE_SECONDS)
        process.send_signal(signal.SIGCONT)
        self._recover(f"freeze a node for {FREEZE_SECONDS} s", kills=0)

    def _fill_disk(self, name, disk, writers, error_marker=b"No space left", trigger_write=lambda: None):
        """Keeps `disk` full until one of `writers` logs `error_marker`, and for up to 1 s more."""
        def has_logged_error():
            trigger_write()
            return any(error_marker in tail.read() for tail in tails)
        with contextlib.ExitStack() as cleanup:
            tails = [cleanup.enter_context(writer.log_file.open("rb")) for writer in writers]
            for tail in tails:
                tail.seek(0, os.SEEK_END)
            cleanup.callback(disk.free)
            disk.fill()
            wait_until(has_logged_error, f"{name} to be refused room")
            time.sleep(self.rng.uniform(0.3, 1))
        self._recover(f"fill the disk under {name}", kills=0)

    def _switch_log(self):
        """Consumes PostgreSQL's preallocated WAL segments."""
        with contextlib.suppress(AssertionError):
            self.environment.postgres.sql("SELECT pg_current_xact_id(), pg_switch_wal()")
