"""Builds trading.yaml as dicts. A party called acme has the AS2 name ACME and the key get_identity("acme")."""

from .gateway import Gateway
from .keys import get_identity, get_tls_identity

QUICK_RETRY = {"first": "100ms", "max": "1s", "give_up_after": "5m"}


def make_host(name, **extra):
    return {"as2_id": name.upper(), "keys": [get_identity(name).to_key_config()], **extra}


def make_login(name):
    return {"user": name, "password": f"secret-of-{name}"}


def make_partner(name, **extra):
    return {"as2_id": name.upper(), "certificates": [get_identity(name).to_certificate_config()],
            "login": make_login(name), **extra}


def _make_send_config(transport, url, extra):
    trust = {"trust": str(get_tls_identity().certificate)} if url.startswith("https:") else {}
    entry = {"transport": transport, "url": url, **trust, "retry": QUICK_RETRY, **extra}
    return {key: value for key, value in entry.items() if value is not None}


def make_as2_send(url, **extra):
    """Returns an agreement's `send` entry. A None value removes that key."""
    return _make_send_config("as2", url, extra)


def make_https_send(url, login_as=None, **extra):
    return _make_send_config("https", url, {**(make_login(login_as) if login_as else {}), **extra})


def make_agreement(host_name, partner_name, send=None, **extra):
    """Receives AS2, signed and encrypted, and plain HTTPS, unless `receive` is given."""
    entry = {"host": host_name, "partner": partner_name, "standard": "EZComm", "send": send,
             "receive": [{"transport": "as2"}, {"transport": "https"}], **extra}
    return {key: value for key, value in entry.items() if value is not None}


def make_config(*agreements, hosts=None, partners=None, **extra):
    """Generates a default entry for each party of `agreements` that is not in `hosts` or `partners`."""
    hosts, partners = dict(hosts or {}), dict(partners or {})
    for entry in agreements:
        hosts[entry["host"]] = hosts.get(entry["host"]) or make_host(entry["host"])
        partners[entry["partner"]] = partners.get(entry["partner"]) or make_partner(entry["partner"])
    return {"hosts": hosts, "partners": partners, "agreements": list(agreements), **extra}


class GatewayPair:
    """Two gateways, `acme` and `globex`, which trade with each other once apply() is called."""

    def __init__(self, **settings):
        self.acme, self.globex = Gateway("acme", **settings), Gateway("globex", **settings)

    def make_config(self, local, transport="as2", send=None, **extra):
        """Returns the configuration of gateway `local`. `send` extends its `send`, other keywords its agreement."""
        remote = self.globex if local is self.acme else self.acme
        if transport == "as2":
            send_config = make_as2_send(remote.as2_url, **(send or {}))
        else:
            send_config = make_https_send(remote.ezcomm_url, local.name, **(send or {}))
        return make_config(make_agreement(local.name, remote.name, send_config, **extra))

    def apply(self, **settings):
        """Applies the same `settings` to both gateways; see make_config()."""
        for gateway in (self.acme, self.globex):
            gateway.apply(self.make_config(gateway, **settings))
        return self

    def __enter__(self):
        try:
            for gateway in [self.acme.start(wait=False), self.globex.start(wait=False)]:
                gateway.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.acme.close()
        finally:
            self.globex.close()
