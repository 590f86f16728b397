"""What recording a call costs, beside an OpenTelemetry span with the same content.

Each run is a process of its own, and exports to a sink on loopback in yet another. Both sides use their default
batching. Run it with the interpreter that check.sh makes: PYTHONPATH=src .../main/bin/python bench/recording.py
"""

import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

# Below the 2,048 spans at which OpenTelemetry's queue starts dropping them.
BURST = 500
BURSTS = 6
ROUNDS = 3
PROSE = "The customer asked to move the Tuesday flight to Oslo, and the agent looked up the fare rules first. "
HISTORY = [{"role": role, "content": f"{n}. {PROSE * 4}"} for n, role in enumerate(["user", "assistant"] * 3)]

Recorder = Callable[[str, str], object]


def prompt(question: str) -> list[dict[str, str]]:
    return [*HISTORY, {"role": "user", "content": question}]


def with_causelog() -> tuple[dict[str, Recorder], Callable[[], object]]:
    import causelog

    def block(question: str, answer: str) -> None:
        with causelog.tool("search", input=question) as call:
            call.set(output=answer)

    def model(question: str, answer: str) -> None:
        with causelog.llm("gpt", prompt(question), provider="openai") as call:
            call.set(output=answer, model_served="gpt-1", input_tokens=700, output_tokens=80)

    @causelog.tool
    def search(question: str, answer: str) -> str:
        return answer

    causelog.session("Benchmark").__enter__()
    return {"tool block": block, "tool decorator": search, "model call": model}, lambda: causelog.flush(60)


def with_opentelemetry() -> tuple[dict[str, Recorder], Callable[[], object]]:
    from opentelemetry import context, trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(os.environ["CAUSELOG_URL"] + "/v1/traces")))
    tracer = provider.get_tracer("benchmark")

    def block(question: str, answer: str) -> None:
        with tracer.start_as_current_span("search", attributes={"gen_ai.tool.call.arguments": question}) as span:
            span.set_attribute("gen_ai.tool.call.result", answer)

    def search(question: str, answer: str) -> None:
        block(json.dumps({"question": question, "answer": answer}), answer)

    def model(question: str, answer: str) -> None:
        request = {"gen_ai.request.model": "gpt", "gen_ai.provider.name": "openai"}
        request["gen_ai.input.messages"] = json.dumps(prompt(question))
        with tracer.start_as_current_span("gpt", attributes=request) as span:
            usage = {"gen_ai.usage.input_tokens": 700, "gen_ai.usage.output_tokens": 80}
            span.set_attributes({"gen_ai.output.messages": answer, "gen_ai.response.model": "gpt-1", **usage})

    context.attach(trace.set_span_in_context(tracer.start_span("Benchmark")))
    return {"tool block": block, "tool decorator": search, "model call": model}, provider.force_flush


def measure(side: str) -> dict[str, list[float]]:
    """Microseconds of CPU per call: on the agent's thread, and in the whole process until all is delivered."""
    recorders, flush = with_causelog() if side == "causelog" else with_opentelemetry()
    results = {}
    for case, record in recorders.items():
        thread = process = 0.0
        for burst in range(BURSTS + 1):
            texts = [(f"{case} {burst} {n}? {PROSE * 3}", f"{case} {burst} {n}! {PROSE * 3}") for n in range(BURST)]
            thread_start, process_start = time.thread_time(), time.process_time()
            for question, answer in texts:
                record(question, answer)
            thread_end = time.thread_time()
            flush()
            # The first burst warms up.
            if burst:
                thread += thread_end - thread_start
                process += time.process_time() - process_start
        results[case] = [seconds * 1e6 / (BURST * BURSTS) for seconds in (thread, process)]
    return results


class Sink(BaseHTTPRequestHandler):
    calls = 0

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        is_otlp = self.path == "/v1/traces"
        if is_otlp:
            resources = ExportTraceServiceRequest.FromString(body).resource_spans
            Sink.calls += sum(len(scope.spans) for resource in resources for scope in resource.scope_spans)
        else:
            Sink.calls += sum(gzip.decompress(body).count(name) for name in (b'"tool.ended"', b'"llm.ended"'))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"" if is_otlp else b'{"rejected":[]}')

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    sink = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    runs: dict[str, list[dict[str, list[float]]]] = {"causelog": [], "opentelemetry": []}
    with tempfile.TemporaryDirectory() as spill:
        env = {**os.environ, "CAUSELOG_URL": f"http://127.0.0.1:{sink.server_port}", "CAUSELOG_SPILL_DIR": spill}
        for side in [*runs] * ROUNDS:
            Sink.calls = 0
            runs[side].append(json.loads(subprocess.check_output([sys.executable, __file__, side], env=env)))
            if Sink.calls != BURST * (BURSTS + 1) * len(runs[side][-1]):
                sys.exit(f"{side} delivered only {Sink.calls} calls")
    print(f"CPU µs per call, median of {ROUNDS} runs   Causelog  OpenTelemetry  ratio")
    for index, where in enumerate(["agent's thread", "whole process"]):
        for case in runs["causelog"][0]:
            ours, theirs = (statistics.median(run[case][index] for run in side) for side in runs.values())
            print(f"{where:17}{case:18}{ours:8.1f}{theirs:15.1f}{ours / theirs:7.2f}")


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1]))) if sys.argv[1:] else main()
