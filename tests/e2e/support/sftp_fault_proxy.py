"""Relays SFTP version 3 between standard I/O and sftp-server, with the faults in HOME/faults.json:

reject: {request name: status code}, answered without reaching the server
deny_reads: no file can be opened for reading
disconnect_after: a request name; the server executes it, and the connection drops before the reply
delete_on_close: a file that was opened for reading is deleted as it is closed
ingest_into: a directory, into which each upload is moved as it is closed
fail_close: each upload is deleted, and its CLOSE fails
drip_seconds: the delay before each READ, which yields one byte
"""

import json
import os
import signal
import struct
import subprocess
import sys
import time
import uuid
from pathlib import Path

REQUEST_NAMES = {3: "open", 4: "close", 5: "read", 7: "lstat", 11: "opendir", 13: "remove", 17: "stat", 18: "rename"}
STATUS, HANDLE, PERMISSION_DENIED, FAILURE, WRITE_FLAG = 101, 102, 3, 4, 2


def read_packet(stream):
    header = stream.read(4)
    if len(header) < 4:
        sys.exit()
    return stream.read(int.from_bytes(header, "big"))


def write_packet(stream, packet):
    stream.write(struct.pack(">I", len(packet)) + packet)
    stream.flush()


def make_status(request, code):
    return bytes([STATUS]) + request[1:5] + struct.pack(">III", code, 0, 0)


def relay_packets(home):
    server = subprocess.Popen(["/usr/lib/openssh/sftp-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    open_files = {}
    while True:
        request = read_packet(sys.stdin.buffer)
        faults, name = json.loads((home / "faults.json").read_text()), REQUEST_NAMES.get(request[0], "")
        argument_end = 9 + int.from_bytes(request[5:9], "big")
        argument = request[9:argument_end]
        if name in faults.get("reject", {}):
            write_packet(sys.stdout.buffer, make_status(request, faults["reject"][name]))
            continue
        is_upload = name == "open" and request[argument_end + 3] & WRITE_FLAG
        if name == "open" and not is_upload and faults.get("deny_reads"):
            write_packet(sys.stdout.buffer, make_status(request, PERMISSION_DENIED))
            continue
        if name == "read" and "drip_seconds" in faults:
            time.sleep(faults["drip_seconds"])
            request = request[:-4] + struct.pack(">I", 1)
        write_packet(server.stdin, request)
        reply = read_packet(server.stdout)
        if name == faults.get("disconnect_after"):
            # The parent is the sshd process of this session.
            return os.kill(os.getppid(), signal.SIGKILL)
        if name == "open" and reply[0] == HANDLE:
            open_files[reply[9:]] = Path(argument.decode()), is_upload
        if name == "close" and argument in open_files:
            path, is_upload = open_files.pop(argument)
            if faults.get("fail_close" if is_upload else "delete_on_close"):
                path.unlink(missing_ok=True)
                reply = make_status(request, FAILURE) if is_upload else reply
            elif is_upload and "ingest_into" in faults:
                path.rename(Path(faults["ingest_into"]) / uuid.uuid4().hex)
        write_packet(sys.stdout.buffer, reply)


if __name__ == "__main__":
    relay_packets(Path(sys.argv[1]))
