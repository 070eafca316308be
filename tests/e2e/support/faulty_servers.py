"""pyftpdlib and OpenSSH with injected faults."""

import collections
import json
import logging
import sys
import threading
from pathlib import Path

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from .environment import make_temp_directory, reserve_port
from .file_servers import FileServer, Sshd

logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())
logging.getLogger("pyftpdlib").setLevel(logging.ERROR)


class FaultyFtp(FileServer):
    """`overrides` maps a command to a reply, or to a function of (handler, argument) that returns a reply, True if it
    has handled the command, or None for the normal behaviour. `after_read` and `after_write` get the file's path."""

    def __init__(self, **overrides):
        self.home, self.port, self.overrides = make_temp_directory("ftp"), reserve_port(), overrides
        self.command_counts, self.session_count = collections.Counter(), 0
        self.after_read = self.after_write = lambda path: None
        self.is_stopped = threading.Event()

    def make_endpoint(self, directory):
        return {"transport": "ftp", "url": f"ftp://127.0.0.1:{self.port}/{directory.name}/", "tls": "off",
                "user": "acme", "password": "secret"}

    def __enter__(self):
        server = self

        class Handler(FTPHandler):
            authorizer, auth_failed_timeout, is_counted = DummyAuthorizer(), 0, False

            def pre_process_command(self, line, command, argument):
                server.command_counts[command] += 1
                override = server.overrides.get(command)
                reply = override(self, argument) if callable(override) else override
                if reply is None:
                    super().pre_process_command(line, command, argument)
                elif reply is not True:
                    self.respond(reply)

            def on_login(self, user):
                server.session_count += 1
                self.is_counted = True

            def on_disconnect(self):
                server.session_count -= self.is_counted

            def on_file_sent(self, path):
                server.after_read(Path(path))

            def on_file_received(self, path):
                server.after_write(Path(path))

        Handler.authorizer.add_user("acme", "secret", str(self.home), perm="elradfmw")
        listener = FTPServer(("127.0.0.1", self.port), Handler, ioloop=IOLoop())

        def serve():
            while not self.is_stopped.is_set():
                listener.ioloop.loop(0.05, blocking=False)
            listener.close_all()
        self.thread = threading.Thread(target=serve, daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.is_stopped.set()
        self.thread.join()


def make_listing_override(format_line):
    """An override for LIST or NLST that sends format_line(path) for each entry."""
    def send_listing(handler, argument):
        paths = sorted(Path(handler.fs.ftp2fs(handler.fs.cwd)).iterdir())
        handler.push_dtp_data("".join(format_line(path) + "\r\n" for path in paths).encode(), cmd="LIST")
        return True
    return send_listing


class FaultySftp(Sshd):
    """OpenSSH's sftp-server behind sftp_fault_proxy.py, whose docstring lists the faults."""

    def __init__(self):
        super().__init__()
        self.set_faults()
        script = Path(__file__).with_name("sftp_fault_proxy.py")
        proxy = f"ForceCommand exec {sys.executable} -I -S {script} {self.home}"
        configuration = self.home / "conf"
        configuration.write_text(configuration.read_text().replace("ForceCommand internal-sftp", proxy))

    def set_faults(self, **faults):
        (self.home / "faults.new").write_text(json.dumps(faults))
        (self.home / "faults.new").rename(self.home / "faults.json")
