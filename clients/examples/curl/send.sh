#!/bin/sh
# Sends one small session to Causelog over HTTP, and prints its id. Each event has an id, so a retry stores it once.
set -eu

session="curl-$(date +%s)-$$"
now=$(date -u +%Y-%m-%dT%H:%M:%SZ)
each="\"session_id\": \"$session\", \"timestamp\": \"$now\", \"producer_id\": \"$session\""

curl --silent --show-error --fail-with-body --retry 3 "${CAUSELOG_URL:-http://127.0.0.1:4700}/api/v1/events" \
  --header "Authorization: Bearer $CAUSELOG_API_KEY" \
  --header 'Content-Type: application/x-ndjson' \
  --data-binary @- >&2 <<EVENTS
{$each, "seq": 0, "event_id": "0", "event_type": "session.started", "name": "Plan a trip to Lisbon"}
{$each, "seq": 1, "event_id": "1", "event_type": "task.started", "step_id": "task-1", "name": "Check the weather"}
{$each, "seq": 2, "event_id": "2", "event_type": "llm.started", "step_id": "llm-1", "parent_step_id": "task-1", "model_requested": "gpt-4o", "input": "What next?"}
{$each, "seq": 3, "event_id": "3", "event_type": "llm.ended", "step_id": "llm-1", "output": "Get the forecast", "input_tokens": 12, "output_tokens": 5}
{$each, "seq": 4, "event_id": "4", "event_type": "tool.started", "step_id": "tool-1", "parent_step_id": "task-1", "name": "forecast", "input": "Lisbon"}
{$each, "seq": 5, "event_id": "5", "event_type": "tool.ended", "step_id": "tool-1", "output": "Sunny"}
{$each, "seq": 6, "event_id": "6", "event_type": "task.ended", "step_id": "task-1"}
{$each, "seq": 7, "event_id": "7", "event_type": "session.ended"}
EVENTS

echo >&2
echo "$session"
