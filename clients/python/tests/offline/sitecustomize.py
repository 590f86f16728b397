"""On the path of every agent under test. Ends one that tries to leave loopback or to install a package."""

import os
import sys

_exit = os._exit


def _guard(event, arguments):
    leaves = event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1")
    installs = event == "subprocess.Popen" and "pip" in arguments[1]
    if leaves or installs:
        print("The agent reached out:", event, arguments[:2], file=sys.stderr, flush=True)
        _exit(97)


sys.addaudithook(_guard)
