"""Sends tau-bench runs to Kafka with the stock Confluent serializer, knowing nothing of Causelog but its schema."""

import gzip
import json
import sys
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext


def events_of(run):
    yield {"event_type": "session.started", "name": run["traj"][1]["content"]}
    yield {"event_type": "task.started", "step_id": "task", "name": "Serve the customer", "agent": "airline"}
    history, asked_by = [], {}
    for turn, message in enumerate(run["traj"]):
        calls = message.get("tool_calls") or []
        if message["role"] == "assistant":
            step = {"step_id": f"llm-{turn}", "parent_step_id": "task", "model_served": "gpt-4o"}
            yield {"event_type": "llm.ended", **step, "messages": list(history), "output": message["content"]}
            for call in calls:
                asked_by[call["id"]] = f"tool-{turn}-{call['id']}"
                tool = {"name": call["function"]["name"], "input": call["function"]["arguments"]}
                link = {"step_id": asked_by[call["id"]], "parent_step_id": f"llm-{turn}"}
                yield {"event_type": "tool.started", **link, **tool}
        elif message["role"] == "tool":
            status = "error" if message["content"].startswith("Error") else "ok"
            result = {"output": message["content"], "status": status}
            yield {"event_type": "tool.ended", "step_id": asked_by[message["tool_call_id"]], **result}
        else:
            yield {"event_type": "message", "parent_step_id": "task", "output": message["content"]}
        history.append({**message, "tool_calls": json.dumps(calls) if calls else None})
    status = "ok" if run["reward"] == 1 else "error"
    yield {"event_type": "task.ended", "step_id": "task", "status": status}
    yield {"event_type": "session.ended", "status": status}


def main(schema, runs, brokers, registry, topic):
    serialize = AvroSerializer(SchemaRegistryClient({"url": registry}), Path(schema).read_text())
    context = SerializationContext(topic, MessageField.VALUE)
    settings = {"bootstrap.servers": brokers, "acks": "all", "linger.ms": 50}
    producers = [Producer({**settings, "compression.type": codec}) for codec in ("gzip", "snappy", "lz4", "zstd")]
    failures = []
    for index, run in enumerate(json.loads(gzip.decompress(Path(runs).read_bytes()))):
        session = f"tau-{run['task_id']}-{run['trial']}"
        for seq, fields in enumerate(events_of(run)):
            event = {"event_id": str(seq), "session_id": session, "producer_id": "tau", "seq": seq, **fields}
            producers[index % len(producers)].produce(
                topic, serialize(event, context), session, on_delivery=lambda error, _: error and failures.append(error)
            )
    if sum(producer.flush(60) for producer in producers) or failures:
        sys.exit(f"Not all were delivered: {failures[:3]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
