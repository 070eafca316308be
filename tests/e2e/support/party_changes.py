"""For tests that rename, remove or restore parties."""

from .edi import X12, make_identities, make_order, publish
from .environment import new_id
from .trading import make_agreement, make_config, make_host, make_https_send, make_partner


def reset_configuration(gateway):
    """Removes what earlier tests left, and makes that the baseline of the next `apply`."""
    gateway.request("PUT", "/v1/trading", {}, discard="true").expect(200)
    gateway.apply({})


class X12Partner:
    """Its name may change. Its identities and its host's are fixed and unique, so tests can share a gateway."""

    def __init__(self, server):
        self.server, self.original_name, self.original_host = server, new_id("p")[:12], new_id("h")[:12]
        self.x12_id, self.host_x12_id = self.original_name.upper(), self.original_host.upper()

    def build_config(self, name=None, host_name=None, host_settings=None, receive=(), **settings):
        """Further keywords are the partner's settings."""
        name, host_name = name or self.original_name, host_name or self.original_host
        party = make_partner("globex", as2_id=self.x12_id, **make_identities(self.original_name), **settings)
        party["login"] = {"user": self.original_name, "password": f"secret-of-{self.original_name}"}
        entry = make_agreement(host_name, name, make_https_send(self.server.url, tls="off"), standard=X12,
                               receive=[{"transport": "https"}, *receive])
        own = make_host("acme", as2_id=self.host_x12_id, **make_identities(self.original_host), **(host_settings or {}))
        return make_config(entry, hosts={host_name: own}, partners={name: party})

    def send_order(self, gateway, name=None, **fields):
        """Returns the publish response and, as sent, ISA13 and GS06."""
        order_number = new_id("PO")
        request = publish(gateway, make_order(order_number), name or self.original_name, **fields)
        gateway.wait_for_state(request, "awaiting-acknowledgment")
        return (request, *self.get_control_numbers(order_number))

    def get_control_numbers(self, order_number):
        body, = [request.body.decode() for request in self.server.requests if order_number.encode() in request.body]
        isa, gs = (segment.split("*") for segment in body.split("~")[:2])
        return int(isa[13]), int(gs[6])
