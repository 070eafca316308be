"""Several nodes of one installation."""

import contextlib

from .environment import make_temp_directory
from .gateway import Gateway, merge_settings


class Nodes(contextlib.ExitStack):
    """The nodes share a new database, a key, a payload directory and the admin token, and are closed together."""

    def __init__(self, postgres, **settings):
        super().__init__()
        self.postgres, self.database, self.directory = postgres, postgres.new_database(), make_temp_directory("shared")
        self.settings = {"database": self.database, "key_file": str(self.directory / "master.key"),
                         "payloads": str(self.directory / "payloads"),
                         "private": {"admin_token": self.directory.name * 2}, **settings}

    def new(self, **overrides):
        """A node that is not started yet."""
        node = Gateway(**merge_settings(self.settings, overrides))
        self.callback(node.close)
        return node

    def start(self, count=2):
        """Starts `count` nodes concurrently."""
        return [node.wait_until_ready() for node in [self.new().start(wait=False) for _ in range(count)]]


def get_node_states(node):
    """Returns the state of each cluster node that `node` lists, by private port."""
    return {int(item["name"].rpartition(":")[2]): item["state"] for item in node.get("/v1/nodes")["nodes"]}
