"""Runs agents as their users do, and reads back what the real server made of them."""

import json
import os
import socket
import subprocess
import sys
import textwrap
import time
import urllib.request
from pathlib import Path

TESTS = Path(__file__).parent
ROOT = TESTS.parents[2]
KEY = "python-client-test-key"
MODEL_KEY = "model-key-that-no-pattern-knows"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return result


class Server:
    def __init__(self, folder):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        settings = {"CAUSELOG_PORT": str(port), "CAUSELOG_DATA_DIR": str(folder), "CAUSELOG_ADMIN_KEY": KEY}
        self.process = subprocess.Popen(
            ["node", ROOT / "dist/apps/cli/src/main.js", "serve"], env={"PATH": os.environ["PATH"], **settings}
        )

    def is_ready(self):
        assert self.process.poll() is None, "the server stopped; has it been built?"
        try:
            return self.get("/status")
        except OSError:
            return False

    def request(self, path, body=None, headers=None):
        headers = {"Authorization": f"Bearer {KEY}", **(headers or {})}
        with urllib.request.urlopen(urllib.request.Request(f"{self.url}/api/v1{path}", body, headers)) as response:
            return json.load(response)

    get = request

    def pages(self, path):
        pages = [self.get(f"{path}?limit=1000")]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(self.get(f"{path}?limit=1000&cursor={cursor}"))
        return pages

    def session_ids(self):
        until(lambda: self.get("/status")["pending"] == 0)
        return [session["session_id"] for page in self.pages("/sessions") for session in page["data"]]


class Session:
    def __init__(self, server, session_id):
        path = f"/sessions/{session_id}"
        self.id, self.summary = session_id, server.get(path)
        self.events = [event for page in server.pages(f"{path}/events") for event in page["data"]]
        graph = server.pages(f"{path}/graph")
        self.nodes = {node["step_id"]: node for page in graph for node in page["nodes"]}
        self.edges = [edge for page in graph for edge in page["edges"]]

    def of(self, event_type, *keys):
        """The events of a type, or just some of their fields and attributes."""
        found = [{**event["attributes"], **event} for event in self.events if event["event_type"] == event_type]
        return [tuple(event.get(key) for key in keys) for event in found] if keys else found

    def tree(self, hide=lambda node: False):
        """The graph as indented lines, siblings in the order in which they first appear."""
        order = dict.fromkeys(event["step_id"] for event in self.events)
        order = [self.nodes[step] for step in {**order, **self.nodes} if step in self.nodes]

        def lines(parent, depth):
            for node in order:
                if node["parent_step_id"] == parent and not hide(node):
                    status = "" if node["status"] == "ok" else f" [{node['status']}]"
                    yield f"{'  ' * depth}{node['kind']} {node['name']}{status}"
                    yield from lines(node["step_id"], depth + 1)

        return list(lines(None, 0))

    def links(self, kind):
        ends = [(edge["from"], edge["to"]) for edge in self.edges if edge["kind"] == kind]
        return sorted(tuple(self.nodes[step]["name"] for step in pair) for pair in ends)

    def totals(self, *keys):
        return tuple(self.summary[key] for key in keys)


def outline(text):
    return textwrap.dedent(text).strip().splitlines()


class Agent:
    def __init__(self, server, model, folder):
        self.server, self.folder = server, folder
        self.known = set(server.session_ids())
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "PYTHONPATH": os.pathsep.join([str(TESTS / "offline"), str(TESTS.parent / "src")]),
            "CAUSELOG_URL": server.url,
            "CAUSELOG_API_KEY": KEY,
            "OPENAI_API_KEY": MODEL_KEY,
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "OPENAI_API_BASE": f"{model.url}/v1",
            "ANTHROPIC_API_KEY": MODEL_KEY,
            "ANTHROPIC_BASE_URL": model.url,
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "HF_HUB_OFFLINE": "1",
            "DO_NOT_TRACK": "1",
        }

    def command(self, *arguments, python="main", **env):
        """`python` names one of the environments that check.sh makes."""
        interpreter = Path(sys.prefix).parent / python / "bin/python"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
        return subprocess.Popen([interpreter, *arguments], cwd=self.folder, env=self.env | env, text=True, **pipes)

    def start(self, *sources, launcher=False, arguments=(), **options):
        text = "\n".join(part.read_text() if isinstance(part, Path) else textwrap.dedent(part) for part in sources)
        (self.folder / "agent.py").write_text(text)
        return self.command(*(["-m", "causelog", "run"] if launcher else []), "agent.py", *arguments, **options)

    def wait(self, process, code=0):
        try:
            self.stdout, self.stderr = process.communicate(timeout=120)
        finally:
            process.kill()
        assert process.returncode == code, self.stderr
        assert "could not be recorded" not in self.stderr, self.stderr
        return self.sessions()

    def run(self, *sources, code=0, **options):
        return self.wait(self.start(*sources, **options), code)

    def sessions(self):
        """Those of this test, oldest first."""
        sessions = [Session(self.server, id) for id in self.server.session_ids() if id not in self.known]
        return sorted(sessions, key=lambda session: session.events[0]["timestamp"])
