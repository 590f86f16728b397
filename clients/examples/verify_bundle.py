"""Verifies a Causelog bundle, following docs/ledger.md and sharing no code with the server.

Usage: python verify_bundle.py BUNDLE KEY, where KEY is the file that `causelog ledger key` wrote.
Needs the `cryptography` package. Exits with 0, or with 1 and the cause.
"""

import hashlib
import json
import struct
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

Json = dict[str, Any]
Table = dict[str, tuple[int, Callable[[Any], bytes]]]

MICROSECOND = timedelta(microseconds=1)


def check(holds: bool, cause: str) -> None:
    if not holds:
        raise ValueError(cause)


def sha256(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def text(value: str) -> bytes:
    return str.encode(value)


def binary(value: str) -> bytes:
    return b64decode(value, validate=True)


def integer(value: int) -> bytes:
    check(type(value) is int, f"{value!r} is not an integer")
    return struct.pack(">q", value)


def double(value: float) -> bytes:
    return struct.pack(">d", value)


def time(value: str) -> bytes:
    return integer((datetime.strptime(value, "%Y-%m-%dT%H:%M:%S.%fZ") - datetime(1970, 1, 1)) // MICROSECOND)


def table(first_tag: int, *runs: tuple[Callable[[Any], bytes], str]) -> Table:
    """Gives the named fields consecutive tags."""
    named = [(name, encode) for encode, names in runs for name in names.split()]
    return {name: (tag, encode) for tag, (name, encode) in enumerate(named, first_tag)}


MESSAGE = table(0x51, (text, "role content name tool_calls tool_call_id"))
TEXT = table(0x41, (text, "agent name input output error_message"))
ARRIVAL = table(1, (text, "project session_id"), (integer, "number"), (time, "received_at"), (text, "via"))
IDENTITY = table(
    6,
    (text, "event_id event_type"),
    (time, "timestamp"),
    (text, "context_trace_id producer_id"),
    (integer, "seq monotonic_ns"),
    (text, "step_id parent_step_id"),
)
CAUSE = table(15, (text, "kind step_id session_id"))
OUTCOME = table(
    18,
    (time, "started_at"),
    (text, "status error_type provider model_requested model_served"),
    (integer, "input_tokens output_tokens cache_read_tokens cache_write_tokens reasoning_tokens"),
    (double, "cost_usd"),
)
SEGMENT = table(1, (text, "project id"), (time, "received_at"), (integer, "size"), (binary, "root spans_hash"))
EVENT_FIELDS = {*TEXT, *IDENTITY, *OUTCOME, "session_id", "causes", "messages", "attributes"}
LINE_FIELDS = {
    "bundle": "type version project checkpoint",
    "session": "type session_id first_number end_number salt",
    "segment": "type id received_at size root spans_hash log_index proof",
    "event": "type event number via cache_hit commitment leaf_index proof",
    "manifest": "type note",
}


def field(tag: int, value: bytes) -> bytes:
    return struct.pack(">BI", tag, len(value)) + value


def fields(layout: Table, record: Json) -> bytes:
    return b"".join(
        field(tag, encode(record[name])) for name, (tag, encode) in layout.items() if record.get(name) is not None
    )


def only(known: Iterable[str], record: Json) -> Json:
    """No hash covers an unknown field, so it could say anything."""
    unknown = sorted(record.keys() - known)
    check(not unknown, f"unknown fields {unknown}")
    return record


def commitment(salt: bytes, event: Json) -> bytes:
    parts = [salt, fields(TEXT, event)]
    if event.get("messages"):
        hashes = (sha256(salt, fields(MESSAGE, only(MESSAGE, message))) for message in event["messages"])
        parts.append(field(0x46, b"".join(hashes)))
    for key, value in sorted((text(key), text(value)) for key, value in event["attributes"].items()):
        parts += [field(0x47, key), field(0x48, value)]
    return sha256(*parts)


def leaf_hash(project: str, segment: Json, line: Json) -> bytes:
    event = only(EVENT_FIELDS, line["event"])
    arrival = {**line, "project": project, "session_id": event["session_id"], "received_at": segment["received_at"]}
    return sha256(
        b"\x00\x01",
        fields(ARRIVAL, arrival),
        fields(IDENTITY, event),
        *(fields(CAUSE, only(CAUSE, cause)) for cause in event["causes"]),
        fields(OUTCOME, event),
        field(30, integer(1)) if line["cache_hit"] else b"",
        fields({"commitment": (31, binary)}, line),
    )


def included(node: bytes, index: int, size: int, proof: list[str], root: str) -> bool:
    """RFC 9162, section 2.1.3.2."""
    if not 0 <= index < size:
        return False
    last = size - 1
    for sibling in map(binary, proof):
        if last == 0:
            return False
        if index % 2 or index == last:
            node = sha256(b"\x01", sibling, node)
            while index and index % 2 == 0:
                index, last = index >> 1, last >> 1
        else:
            node = sha256(b"\x01", node, sibling)
        index, last = index >> 1, last >> 1
    return last == 0 and node == binary(root)


def open_note(note: str, keys: list[str]) -> tuple[str, str]:
    """The name of the trusted key that signed a note, and the note's text."""
    body, _, signatures = note.rpartition("\n\n")
    body += "\n"
    for key in keys:
        name, _, encoded = key.split("+", 2)
        public = binary(encoded)
        key_id = sha256(text(name), b"\n", public)[:4]
        for line in signatures.split("\n"):
            start, _, signature = line.rpartition(" ")
            if start == f"\u2014 {name}" and binary(signature)[:4] == key_id:
                try:
                    Ed25519PublicKey.from_public_bytes(public[1:]).verify(binary(signature)[4:], text(body))
                except InvalidSignature:
                    raise ValueError("the signature is wrong") from None
                return name, body
    raise ValueError("not signed by the given key")


def unique(pairs: list[tuple[str, Any]]) -> Json:
    """A repeated name would let a reader see one value while another is checked."""
    record = dict(pairs)
    check(len(record) == len(pairs), "a name is repeated in an object")
    return record


class Verifier:
    """Takes a bundle's lines in order, and holds only the current session and segment."""

    def __init__(self, header: Json, keys: list[str]) -> None:
        check(header["type"] == "bundle" and header["version"] == 1, "not a bundle of version 1")
        self.keys = keys
        self.project: str = header["project"]
        name, self.checkpoint = open_note(header["checkpoint"], keys)
        origin, size, self.root, _ = self.checkpoint.split("\n")
        check(origin == name and origin.split("/")[2] == self.project, "the checkpoint is of another log")
        self.size = int(size)
        self.session: Json = {"end_number": 0}
        self.segment: Json = {}
        self.listed = hashlib.sha256()
        self.next_number = self.sessions = self.events = 0
        self.complete = False

    def take(self, line: Json) -> None:
        check(not self.complete, "a line follows the manifest")
        check(line["type"] != "bundle", "the header is repeated")
        getattr(self, f"on_{line['type']}")(line)

    def end_session(self) -> None:
        check(self.next_number == self.session["end_number"], f"event number {self.next_number} is missing")

    def on_session(self, line: Json) -> None:
        self.end_session()
        self.session, self.next_number = line, line["first_number"]
        name = b64encode(text(line["session_id"])).decode()
        state = "erased" if line["salt"] is None else "text"
        self.listed.update(text(f"{name} {line['first_number']:d} {line['end_number']:d} {state}\n"))
        self.sessions += 1

    def on_segment(self, line: Json) -> None:
        entry = sha256(b"\x00\x81", fields(SEGMENT, {**line, "project": self.project}))
        check(included(entry, line["log_index"], self.size, line["proof"], self.root), "the segment is not in the log")
        self.segment = line

    def on_event(self, line: Json) -> None:
        event, segment, salt = line["event"], self.segment, self.session["salt"]
        name = f"event {event['event_id']!r}"
        check(event["session_id"] == self.session["session_id"], f"{name} is of another session")
        check(line["number"] == self.next_number, f"event number {self.next_number} is missing")
        check(self.next_number < self.session["end_number"], f"{name} is past its session's end")
        leaf = leaf_hash(self.project, segment, line)
        proved = included(leaf, line["leaf_index"], segment["size"], line["proof"], segment["root"])
        check(proved, f"{name} is not in the log as shown")
        if salt is None:
            bare = all(event.get(key) is None for key in [*TEXT, "messages"]) and event["attributes"] == {}
            check(bare, f"{name} has text, though its session is erased")
        else:
            check(len(binary(salt)) == 32, "the salt is not 32 bytes")
            check(commitment(binary(salt), event) == binary(line["commitment"]), f"the text of {name} was changed")
        self.next_number += 1
        self.events += 1

    def on_manifest(self, line: Json) -> None:
        self.end_session()
        _, body = open_note(line["note"], self.keys)
        *start, _scope, sessions, _ = body.split("\n")
        check("\n".join(start) + "\n" == "causelog bundle 1\n" + self.checkpoint, "the manifest is of another log")
        listed = f"{self.sessions} {b64encode(self.listed.digest()).decode()}"
        check(sessions == listed, "the sessions are not those of the manifest")
        self.complete = True


def main(bundle: str, key: str) -> None:
    place = key
    try:
        keys = Path(key).read_text(encoding="utf-8").split()
        check(bool(keys) and all(each.count("+") >= 2 for each in keys), "not a verifier key")
        place, verifier = bundle, None
        # As bytes, lines end at U+000A only.
        with open(bundle, "rb") as lines:
            for number, raw in enumerate(lines, 1):
                place = f"{bundle}, line {number}"
                line = json.loads(raw.decode(), object_pairs_hook=unique)
                only(LINE_FIELDS[line["type"]].split(), line)
                if verifier is None:
                    verifier = Verifier(line, keys)
                else:
                    verifier.take(line)
        if verifier is None or not verifier.complete:
            raise ValueError("the bundle ends before its manifest")
    except (OSError, ValueError) as error:
        sys.exit(f"Not verified: {place}: {error}")
    except (AttributeError, LookupError, TypeError, RecursionError, struct.error) as error:
        sys.exit(f"Not verified: {place}: malformed ({error!r})")
    print(f"Verified. Sessions: {verifier.sessions}. Events: {verifier.events}.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
