"""Sends batches as Avro, straight to Kafka. Needs the `kafka` extra."""

import functools
import io
import json
from datetime import datetime
from importlib.resources import files
from urllib.parse import urlsplit

import fastavro
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from ..settings import MIB, Settings, log
from .http import TIMEOUT_SECONDS, request_json


class KafkaTransport:
    def __init__(self, settings: Settings) -> None:
        where = request_json(f"{settings.url}/api/v1/connect", settings.api_key)
        if not where or not where["kafka_brokers"]:
            raise ValueError(f"{settings.url} runs embedded and has no Kafka; unset CAUSELOG_KAFKA")
        self._topic: str = where["topic"]
        schema = files(__package__).joinpath("audit-event.avsc").read_text("utf-8")
        registry = where["registry_url"].rstrip("/")
        registered = request_json(
            f"{registry}/subjects/{self._topic}-value/versions",
            # The key is for Causelog alone, and a registry elsewhere must not see it.
            settings.api_key if urlsplit(registry)[:2] == urlsplit(settings.url)[:2] else "",
            json.dumps({"schema": schema}).encode(),
            {"Content-Type": "application/vnd.schemaregistry.v1+json"},
        )
        self._prefix = b"\0" + int(registered["id"]).to_bytes(4, "big")
        self._schema = fastavro.parse_schema(json.loads(schema))
        brokers = settings.kafka if isinstance(settings.kafka, str) else where["kafka_brokers"]
        self._producer = Producer(
            {
                "bootstrap.servers": brokers if isinstance(brokers, str) else ",".join(brokers),
                "compression.type": "lz4",
                "partitioner": "murmur2_random",
                "message.max.bytes": 17 * MIB,
                "message.timeout.ms": TIMEOUT_SECONDS * 1000,
                "logger": log,
                **settings.kafka_config,
                "acks": "all",
            }
        )

    def _encode(self, line: bytes) -> tuple[bytes, bytes]:
        event = json.loads(line)
        event["timestamp"] = datetime.fromisoformat(event["timestamp"].replace("Z", "+00:00"))
        event["monotonic_ns"] = int(event["monotonic_ns"])
        value = io.BytesIO()
        value.write(self._prefix)
        fastavro.schemaless_writer(value, self._schema, event)
        return event["session_id"].encode(), value.getvalue()

    def send(self, lines: list[bytes]) -> dict[int, str]:
        refused: dict[int, str] = {}
        failures: list[KafkaError] = []

        def report(index: int, error: KafkaError | None, _message: Message | None = None) -> None:
            if error is not None and error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
                refused[index] = error.str()
            elif error is not None:
                failures.append(error)

        for index, line in enumerate(lines):
            try:
                key, value = self._encode(line)
                self._producer.produce(self._topic, value, key, on_delivery=functools.partial(report, index))
            except KafkaException as error:
                report(index, error.args[0])
            except (ValueError, KeyError, TypeError) as error:
                refused[index] = f"not an event ({type(error).__name__})"
        self._producer.flush()
        if failures:
            raise KafkaException(failures[0])
        return refused
