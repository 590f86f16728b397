"""Moves events from memory to the server in the background, by way of the disk if it must."""

import contextlib
import json
import math
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple

from ..producer import Producer, Record, Stream
from ..settings import MIB, Settings, log
from .encoding import encode
from .http import HttpTransport, Transport
from .redaction import Redactor, add_secret
from .spill import Spill, folder_for

_BATCH_BYTES = 2 * MIB
_LINGER_SECONDS = 0.05
_SPILL_SECONDS = 0.5
_PATIENCE_SECONDS = 2.0
_IDLE_SECONDS = 30.0
_MAX_BACKOFF_SECONDS = 30.0
_MAX_SESSIONS_WITH_DROPS = 20_000
# The spill folder is full just when there are drops to report.
_ROOM_FOR_NOTES = 16 * MIB


class Batch(NamedTuple):
    lines: list[bytes]
    streams: list[Stream]


class Sender:
    def __init__(self, settings: Settings, producer: Producer, spill: Spill | None = None) -> None:
        self.settings = settings
        self.spill = spill or Spill(folder_for(settings), settings.max_spill_bytes)
        self.dropped = 0
        self._producer = producer
        self._redactor = Redactor()
        self._transport: Transport | None = None
        # Finalizers and signal handlers record too, so the queue has no lock, and the lock and mailbox are re-entrant.
        self._queue: deque[Record] = deque()
        self._queued_bytes = 0
        # Guards all that has left the queue but is neither sent nor spilled. Never held while on the network.
        self._batch_lock = threading.RLock()
        self._in_flight: Batch | None = None
        self._drops: Counter[Stream] = Counter()
        self._notes: list[bytes] = []
        self._mailbox: queue.SimpleQueue[threading.Event | None] = queue.SimpleQueue()
        self._asleep = False
        self._closed = False
        self._backoff = 0.0
        self._retry_at = 0.0
        self._working_since = math.inf
        self._warned: set[str] = set()
        add_secret(settings.api_key)
        self._thread = threading.Thread(target=self._run, name="causelog", daemon=True)
        # Python refuses new threads while it shuts down; `flush` then spills.
        with contextlib.suppress(RuntimeError):
            self._thread.start()

    def put(self, record: Record) -> None:
        self._queue.append(record)
        self._queued_bytes += record[6]
        if self._asleep:
            self._asleep = False
            self._mailbox.put(None)
        if self._queued_bytes > self.settings.max_queue_bytes or self._closed:
            # The agent outruns the sender. Making it wait for the disk, never the network, loses nothing.
            self._spill_next()

    def flush(self, timeout: float | None) -> bool:
        """Afterwards, what was recorded is with the server, on disk or counted. True if nothing is left to send."""
        done = threading.Event()
        self._mailbox.put(done)
        if self._thread.is_alive() and done.wait(timeout) and not self._backoff:
            return True
        with self._batch_lock:
            self._spill_in_flight()
            self._spill_queue()
            self._write_drop_notes()
            with contextlib.suppress(OSError):
                if self._notes:
                    self.spill.write(b"".join(self._notes), beyond_limit=_ROOM_FOR_NOTES)
                    self._notes = []
        return False

    def settle(self) -> None:
        """A flush for the end of every job in a pool: free if nothing was recorded, and quick in an outage."""
        with self._batch_lock:
            is_idle = not (self._queue or self._in_flight or self._drops)
        if not is_idle:
            is_stuck = self._backoff or time.monotonic() - self._working_since > _PATIENCE_SECONDS
            self.flush(0 if is_stuck else _PATIENCE_SECONDS)

    def close(self) -> None:
        try:
            sent = self.flush(self.settings.exit_timeout)
        except KeyboardInterrupt:
            sent = self.flush(0)
        self._closed = True
        self._mailbox.put(None)
        if not sent and self.spill.waiting():
            self._warn("left", f"unsent events are kept in {self.spill.folder}, and the next run will send them")
        if self.dropped:
            self._warn("total", f"{self.dropped} events were dropped")

    def _warn(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning("causelog: %s", self._redactor.text(message))

    def _count_drops(self, streams: Iterable[Stream], reason: str) -> None:
        self._warn("dropping", f"dropping events: {reason}")
        with self._batch_lock:
            for stream in streams:
                self.dropped += 1
                if stream in self._drops or len(self._drops) < _MAX_SESSIONS_WITH_DROPS:
                    self._drops[stream] += 1

    def _count_spilled_drop(self, line: bytes, reason: str) -> None:
        self._warn("dropping", f"dropping events: a spilled one was refused: {reason!r}")
        with contextlib.suppress(ValueError, KeyError, TypeError):
            event = json.loads(line)
            self._count_drops([self._producer.stream(event["session_id"], event["context_trace_id"])], reason)

    def _write_drop_notes(self) -> None:
        """A gap in seq shows only below a later event, so each session that lost some is sent one more."""
        with self._batch_lock:
            if self._drops and len(self._notes) < _MAX_SESSIONS_WITH_DROPS:
                drops, self._drops = self._drops, Counter()
                notes = (self._producer.stamp(stream, "log", {"dropped_events": n}, 0) for stream, n in drops.items())
                self._notes = self._notes + [encode(note, self._redactor) for note in notes]

    def _take_batch(self) -> Batch:
        records: list[Record] = []
        size = 0
        while self._queue and size < _BATCH_BYTES:
            records.append(self._queue.popleft())
            size += records[-1][6]
        # Starting again from zero clears any error that racing threads have left in the sum.
        self._queued_bytes = self._queued_bytes - size if self._queue else 0
        batch = Batch([], [])
        for record in records:
            try:
                batch.lines.append(encode(record, self._redactor))
                batch.streams.append(record[0])
            except Exception as error:
                self._count_drops([record[0]], f"one could not be encoded ({type(error).__name__})")
        return batch

    def _spill(self, batch: Batch) -> None:
        try:
            if batch.lines:
                self.spill.write(b"".join(batch.lines))
        except OSError as error:
            self._count_drops(batch.streams, str(error))

    def _spill_in_flight(self) -> None:
        with self._batch_lock:
            batch, self._in_flight = self._in_flight, None
            if batch:
                self._spill(batch)

    def _spill_next(self) -> int:
        with self._batch_lock:
            batch = self._take_batch()
            self._spill(batch)
            return len(batch.lines) or 1

    def _spill_queue(self) -> None:
        remaining = len(self._queue)
        while remaining > 0 and self._queue:
            remaining -= self._spill_next()

    def _send(self, lines: list[bytes]) -> dict[int, str]:
        if not lines:
            return {}
        if self._transport is None and self.settings.kafka:
            try:
                from .kafka import KafkaTransport
            except ImportError as error:
                raise ImportError(f"sending to Kafka needs `pip install causelog[kafka]` ({error})") from None
            self._transport = KafkaTransport(self.settings)
        self._transport = self._transport or HttpTransport(self.settings)
        return self._transport.send(lines)

    def _send_queue(self) -> None:
        remaining = len(self._queue)
        while remaining > 0 and self._queue:
            with self._batch_lock:
                batch = self._in_flight = self._take_batch()
            remaining -= len(batch.lines) or 1
            for index, reason in self._send(batch.lines).items():
                self._count_drops([batch.streams[index]], f"one was refused: {reason!r}")
            self._in_flight = None

    def _send_spilled(self) -> None:
        waiting = deque(self.spill.waiting())
        while waiting:
            paths, data = [], bytearray()
            while waiting and len(data) < _BATCH_BYTES:
                paths.append(waiting.popleft())
                with contextlib.suppress(FileNotFoundError):
                    # A power cut can leave a last line unfinished, which must not take the next file's first along.
                    data += paths[-1].read_bytes() + b"\n"
            lines = [line + b"\n" for line in bytes(data).split(b"\n") if line]
            refused = self._send(lines)
            for index, reason in refused.items():
                self._count_spilled_drop(lines[index], reason)
            for path in paths:
                self.spill.remove(path)
            # A long backlog must not hide what is happening now.
            self._send_queue()

    def _send_drop_notes(self) -> None:
        self._write_drop_notes()
        notes = self._notes
        self._send(notes)
        with self._batch_lock:
            if self._notes is notes:
                self._notes = []

    def _work(self) -> None:
        try:
            self._send_queue()
            self._send_spilled()
            self._send_drop_notes()
            self._backoff = self._retry_at = 0.0
        except Exception as error:
            self._warn("outage", f"cannot send to {self.settings.url}, so events wait on disk: {error}")
            self._backoff = min(self._backoff * 2 or _SPILL_SECONDS, _MAX_BACKOFF_SECONDS)
            self._retry_at = time.monotonic() + max(self._backoff, min(getattr(error, "retry_after", 0), 300))
            self._spill_in_flight()

    def _wait(self, seconds: float) -> list[threading.Event]:
        """Sleeps until woken, and returns the flushes that are waiting."""
        mail = []
        with contextlib.suppress(queue.Empty):
            mail.append(self._mailbox.get(timeout=seconds))
            while True:
                mail.append(self._mailbox.get_nowait())
        return [flush for flush in mail if flush]

    def _run(self) -> None:
        flushes: list[threading.Event] = []
        while not self._closed:
            if flushes or time.monotonic() >= self._retry_at:
                self._working_since = time.monotonic()
                self._work()
                self._working_since = math.inf
            if self._backoff:
                self._spill_queue()
            for flush in flushes:
                flush.set()
            flushes = self._wait(_SPILL_SECONDS if self._backoff else _LINGER_SECONDS)
            if not flushes and not self._backoff and not self._closed:
                self._asleep = True
                if not self._queue:
                    flushes = self._wait(_IDLE_SECONDS)
                self._asleep = False
