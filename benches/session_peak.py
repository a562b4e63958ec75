"""Runs on a host in place of an SSH command, and adds its peak memory to /run/peaks.

salt-call forks a worker that nobody waits for. This adopts both, and sums their peaks.
"""

import ctypes
import fcntl
import os
import subprocess
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36
# Started by a shell that then ends, the command does not inherit Python's peak.
DETACHED = 'exec 3<&0; sh -c "$SSH_ORIGINAL_COMMAND" <&3 3<&- &'


def main() -> int:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with open("/run/peaks", "a") as peaks:
        fcntl.flock(peaks, fcntl.LOCK_SH)
        subprocess.run(["sh", "-c", DETACHED], check=True)
        os.closerange(0, 3)
        total = worst = 0
        with suppress(ChildProcessError):
            while True:
                _, status, usage = os.wait4(-1, 0)
                total += usage.ru_maxrss * 1024
                worst = worst or os.waitstatus_to_exitcode(status)
        print(total, file=peaks)
    return worst


if __name__ == "__main__":
    os._exit(main())
