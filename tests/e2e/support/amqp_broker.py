"""A minimal AMQP 1.0 broker on Qpid Proton. Like ActiveMQ and Artemis, and unlike RabbitMQ, it never sets
first-acquirer, and marks a redelivery with delivery-count."""

import collections
import threading

from proton import Message
from proton.handlers import MessagingHandler
from proton.reactor import Container

from .environment import reserve_port


class AmqpBroker(MessagingHandler):
    """`crash()` disconnects the consumers, and redelivers also what they acknowledged since the start."""

    def __init__(self):
        super().__init__(auto_settle=False)
        self.port, self.acknowledgment_count, self._acknowledged, self._crashing = reserve_port(), 0, [], False
        self._queues, self._consumers, self._unsettled = collections.defaultdict(collections.deque), {}, {}
        self._listening, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=Container(self).run, daemon=True)

    def __enter__(self):
        self._thread.start()
        assert self._listening.wait(10)
        return self

    def __exit__(self, *_):
        self._stopping = True
        self._thread.join()

    def get_settings(self):
        return {"kind": "jms", "url": f"amqp://127.0.0.1:{self.port}"}

    def enqueue_request(self, body, **fields):
        self._queues["AX.BC.BC-ACME.INITIATOR.REQUEST"].append(Message(body, inferred=True, properties=fields))

    def crash(self):
        self._crashing = True

    def on_start(self, event):
        self._container = event.container
        self._acceptor = event.container.listen(f"127.0.0.1:{self.port}")
        event.container.schedule(0.02, self)
        self._listening.set()

    def on_timer_task(self, event):
        if self._stopping:
            self._acceptor.close()
            return self._container.stop()
        if self._crashing:
            self._crashing = False
            for link in self._consumers.values():
                link.connection.close()
            self._consumers = {}
            while self._acknowledged:
                self._requeue(*self._acknowledged.pop(0)[1:])
        for address, link in self._consumers.items():
            while link.credit > 0 and self._queues[address]:
                message = self._queues[address].popleft()
                self._unsettled[link.send(message)] = link, address, message
        self._container.schedule(0.02, self)

    def on_link_opening(self, event):
        link = event.link
        link.source.address, link.target.address = link.remote_source.address, link.remote_target.address
        if link.is_sender:
            self._consumers[link.source.address] = link

    def on_accepted(self, event):
        self.acknowledgment_count += 1
        self._acknowledged.append(self._unsettled.pop(event.delivery))

    def on_disconnected(self, event):
        self._consumers = {address: link for address, link in self._consumers.items()
                           if link.connection != event.connection}
        for delivery, (link, address, message) in list(self._unsettled.items()):
            if link.connection == event.connection:
                del self._unsettled[delivery]
                self._requeue(address, message)

    def _requeue(self, address, message):
        message.delivery_count += 1
        self._queues[address].append(message)
