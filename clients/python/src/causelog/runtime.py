"""What a process has one of: its producer, its sender, its unfinished steps, and its duties at exit and at a fork."""

import atexit
import os
import sys
import threading
from typing import TYPE_CHECKING, Any, NoReturn

from .delivery.sender import Sender
from .errors import outcome_of
from .producer import Producer, Stream
from .settings import is_disabled, log, read_settings
from .text import freeze

if TYPE_CHECKING:
    from .scopes import Session, Span

MAX_UNFINISHED = 100_000


class Process:
    def __init__(self) -> None:
        self.producer = Producer()
        self.lock = threading.RLock()
        self.sender: Sender | None = None
        self.disabled = False
        self.unfinished: dict[Span, None] = {}
        # Takes whatever is recorded outside any session.
        self.session: Session | None = None
        self.has_warned = False
        # How the program ended, if the launcher saw it.
        self.outcome: dict[str, Any] = {}

    def start(self) -> Sender | None:
        with self.lock:
            if self.sender is None and not self.disabled:
                self.disabled = is_disabled()
                if not self.disabled:
                    from .propagation import propagate

                    self.sender = Sender(read_settings(), self.producer)
                    propagate()
                    os._exit = _exit_after_flush
            return self.sender

    def record(self, stream: Stream, event_type: str, fields: dict[str, Any]) -> None:
        try:
            sender = self.sender or (None if self.disabled else self.start())
            if sender:
                sender.put(self.producer.stamp(stream, event_type, fields, freeze(fields)))
        except Exception:
            # Using up a number makes the loss show as a gap.
            next(stream.numbers)
            report_fault()


process = Process()
_inherited: list[Process] = []
_os_exit = os._exit


def report_fault() -> None:
    """Logs the exception in hand, which must not reach the agent."""
    (log.debug if process.has_warned else log.warning)("causelog: something could not be recorded", exc_info=True)
    process.has_warned = True


def flush(timeout: float = 5.0) -> bool:
    """Waits until the server has all that was recorded. If it returns False, the rest is on disk or counted as lost."""
    sender = process.sender
    return sender is None or sender.flush(timeout)


def retire_sender() -> None:
    """Sends what is queued under the old settings. The next event reads them again."""
    sender, process.sender, process.disabled = process.sender, None, False
    if sender:
        sender.close()


def finish(outcome: dict[str, Any]) -> None:
    """Ends what is unfinished, innermost first, and sends everything."""
    for span in reversed(process.unfinished.copy()):
        if span.before_exit:
            span.before_exit()
        span.end(**(outcome if span.ends_with_process else {"status": "cancelled", "stop_reason": "process exit"}))
    if process.sender:
        process.sender.close()


def _at_exit() -> None:
    # The interpreter keeps here the exception that ended the program.
    finish(process.outcome or outcome_of(getattr(sys, "last_value", None)))


def _exit_after_flush(status: int) -> NoReturn:
    """Forked workers, multiprocessing's among them, leave through os._exit, which skips atexit."""
    try:
        finish(outcome_of(SystemExit(status)))
    finally:
        _os_exit(status)


def _after_fork() -> None:
    global process
    # Kept alive, because the destructor of a Kafka client waits for threads that the child does not have.
    _inherited.append(process)
    process = Process()
    process.session = _inherited[-1].session


atexit.register(_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
