"""Child processes that never outlive us."""

import subprocess

# The shell kills the program when our end of its stdin closes, which happens even if we are killed outright.
_SCRIPT = 'read _; kill -9 "$1" 2>/dev/null'


def start_reaper(pid: int) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(["/bin/sh", "-c", _SCRIPT, "sh", str(pid)], stdin=subprocess.PIPE, start_new_session=True)
