"""A resizable tmpfs in a private mount namespace, for disk-full tests."""

import os
import subprocess
from pathlib import Path

from support import make_temp_directory, wait_until

AS_ROOT = os.geteuid() == 0
UNSHARE = ["unshare", "--mount", *([] if AS_ROOT else ["--map-root-user"])]
# tmpfs allocates memory only for written data.
CAPACITY_BYTES = 8 << 30


def get_mount_error():
    """Returns the error from a trial tmpfs mount, or an empty string if this user can mount one."""
    result = subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "trial", make_temp_directory("trial")],
                            capture_output=True, text=True)
    return result.stderr.strip() if result.returncode else ""


class Disk:
    """Other processes reach `path` through /proc, so none of them has to enter the namespace."""

    def __init__(self, capacity_bytes=CAPACITY_BYTES):
        self._mount_point = make_temp_directory("disk")
        # /proc/PID/root is accessible only to the process's user and to root.
        user_switch = "setpriv --reuid=postgres --regid=postgres --clear-groups" if AS_ROOT else ""
        script = f'mount -t tmpfs -o size={capacity_bytes} waybill "$0" && exec {user_switch} sh -c "echo && read -r _"'
        self._namespace_process = subprocess.Popen([*UNSHARE, "sh", "-c", script, self._mount_point],
                                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._namespace_process.stdout.readline(), "the tmpfs was not mounted"
        self.path = Path(f"/proc/{self._namespace_process.pid}/root{self._mount_point}")

    def fill(self):
        """Shrinks the file system to its used size, so that further writes fail."""
        def try_shrink():
            usage = os.statvfs(self.path)
            return self._resize(max(usage.f_blocks - usage.f_bfree, 1) * usage.f_frsize)
        wait_until(try_shrink, "the disk to shrink")

    def free(self):
        assert self._resize(CAPACITY_BYTES)

    def _resize(self, size):
        enter = ["nsenter", f"--target={self._namespace_process.pid}", "--mount",
                 *([] if AS_ROOT else ["--user", "--preserve-credentials"])]
        remount = ["mount", "--options-mode=ignore", "-o", f"remount,size={size}", self._mount_point]
        return subprocess.run([*enter, *remount], capture_output=True).returncode == 0

    def close(self):
        self._namespace_process.communicate()
