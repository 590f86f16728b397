"""Loopback servers that answer from a script, and answers in the providers' formats."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SERVED = "gpt-test-2026-01-01"
USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}


@dataclass
class Answer:
    body: object = None
    status: int = 200
    events: list | None = None
    delay: float = 0
    # Keeps a stream open after its events, as a model that is still writing does.
    hang: bool = False
    headers: dict = field(default_factory=dict)


class Scripted:
    """Gives its `answers` in turn. One that is a function is called with the request."""

    def __init__(self, port=0):
        self.answers, self.requests, self.default = [], [], None
        self.stopped = threading.Event()
        script = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                script.answer(self)

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, request):
        request.body = request.rfile.read(int(request.headers["content-length"]))
        self.requests.append(request)
        answer = self.answers.pop(0) if self.answers else self.default or failure(400, "The script has run out.")
        answer = answer(request) if callable(answer) else answer
        self.stopped.wait(answer.delay)
        body = json.dumps(answer.body).encode()
        request.send_response(answer.status)
        kind = {"content-type": "application/json", "content-length": len(body)}
        kind = {"content-type": "text/event-stream"} if answer.events else kind
        for name, value in {**kind, "retry-after-ms": 1, **answer.headers}.items():
            request.send_header(name, value)
        request.end_headers()
        for event in answer.events or []:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if event == "[DONE]" else json.dumps(event, ensure_ascii=False)
            request.wfile.write(f"{name}data: {data}\n\n".encode())
            time.sleep(0.002)
        if not answer.events:
            request.wfile.write(body)
        if answer.hang:
            self.stopped.wait()

    def close(self):
        self.stopped.set()
        self.server.shutdown()
        self.server.server_close()


def failure(status, message, **error):
    return Answer({"error": {"message": message, **error}}, status)


def chat(text=None, tools=None, usage=USAGE, **options):
    calls = [
        {"id": f"call_{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for name, arguments in (tools or {}).items()
    ]
    message = {"role": "assistant", "content": text, **({"tool_calls": calls} if calls else {})}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    body = {"id": "c1", "object": "chat.completion", "created": 1, "model": SERVED, "choices": [choice], "usage": usage}
    return Answer(body, **options)


def chat_stream(*deltas, finish="stop", **options):
    head = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": SERVED}
    deltas = [{"role": "assistant"}, *({"content": delta} if isinstance(delta, str) else delta for delta in deltas)]
    events = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    if finish:
        events.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
        events += [{**head, "choices": [], "usage": USAGE}, "[DONE]"]
    return Answer(events=events, **options)
