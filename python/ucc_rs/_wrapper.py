"""Runs a launcher such as torchrun, and reports on its job's collectives however that ends."""

from __future__ import annotations

import argparse
import os
import resource
import signal
import subprocess
import sys

from . import _core

# The statuses of timeout(1), as ucc_run has them.
INTERNAL_FAILURE, CANNOT_RUN, NOT_FOUND = 125, 126, 127

_PASSED_ON = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
_SI_KERNEL = 0x80


def _is_from_keyboard(received: signal.struct_siginfo) -> bool:
    """Whether the terminal has sent it to the whole process group, and so to the launcher too."""
    return received.si_signo in (signal.SIGINT, signal.SIGQUIT) and received.si_code == _SI_KERNEL


def _run(command: list[str], variables: dict[str, str]) -> int:
    """Passes signals to the launcher until it ends, and gives its status as a shell would."""
    # If SIGCHLD were inherited as ignored, it would never come.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        launcher = subprocess.Popen(command, env=os.environ | variables, close_fds=False)
    except OSError as error:
        print(f"ucc_rs: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_RUN
    # Each rank takes descriptors of the collector's. The launcher keeps the user's limit.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    # What `nohup` and its kin ignore stays ignored.
    passed_on = {number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN}
    signal.pthread_sigmask(signal.SIG_BLOCK, passed_on | {signal.SIGCHLD})
    while (status := launcher.poll()) is None:
        received = signal.sigwaitinfo(passed_on | {signal.SIGCHLD})
        if received.si_signo in passed_on and not _is_from_keyboard(received):
            launcher.send_signal(received.si_signo)
    return status if status >= 0 else 128 - status


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m ucc_rs", description=__doc__)
    parser.add_argument("--summary", action="store_true", help="say where the time went, and who was waited for")
    parser.add_argument("--trace", metavar="FILE", help="write a timeline that Perfetto opens")
    parser.add_argument("launcher", nargs=argparse.REMAINDER, help="the command that starts the job")
    options = parser.parse_args()
    if not options.launcher:
        parser.error("no command to run")
    status = 0
    try:
        collector = _core.Collector(options.summary, options.trace)
        status = _run(options.launcher, dict(collector.variables()))
        collector.finish()
    except OSError as error:
        print(f"ucc_rs: {error}", file=sys.stderr)
        return status or INTERNAL_FAILURE
    return status
