"""Shared helpers of the end-to-end tests. conftest.py has the fixtures."""

from .api import Listener, Message
from .environment import (ROOT, get_binary_path, get_corpus_path, make_temp_directory, new_id, require, reserve_port,
                          wait_until)
from .gateway import Gateway
from .http import Reply, Request, Server, fetch
from .java import JavaPartner
from .keys import Identity, get_identity, get_tls_identity
from .postgres import Postgres
from .trading import GatewayPair, make_agreement, make_as2_send, make_config, make_host, make_https_send, make_partner

__all__ = [
    "ROOT", "Gateway", "GatewayPair", "Identity", "JavaPartner", "Listener", "Message", "Postgres", "Reply", "Request",
    "Server", "fetch", "get_binary_path", "get_corpus_path", "get_identity", "get_tls_identity", "make_agreement",
    "make_as2_send", "make_config", "make_host", "make_https_send", "make_partner", "make_temp_directory", "new_id",
    "require", "reserve_port", "wait_until",
]
