import gzip
import stat

import pytest

from harness import KEY, until
from scripted import Answer, failure

SECRET = "sk-" + "Ab1" * 14
WORK = """
    import causelog
    with causelog.session("Outage"):
        for number in range(count):
            with causelog.tool("t", input=f"{number} {text}"):
                pass
"""


@pytest.fixture
def gateway(agent, model):
    """Stands between the agent and the server. Its `default` answer is an outage, and `forward` ends it."""

    def forward(request):
        headers = {name: request.headers[name] for name in ("Content-Type", "Content-Encoding")}
        return Answer(agent.server.request("/events", request.body, headers))

    model.forward, model.default = forward, failure(503, "down")
    agent.env["CAUSELOG_URL"] = model.url
    return model


def spilled(agent):
    return sorted(agent.folder.glob(".cache/causelog/spill/*/*"))


@pytest.mark.parametrize(
    "outage",
    [failure(503, "down"), failure(401, "bad key"), Answer(delay=60), Answer("a portal's page")],
    ids=["down", "key", "hang", "portal"],
)
def test_a_later_process_sends_what_an_outage_left(agent, gateway, outage):
    gateway.default = outage
    setup = f"import causelog; causelog.configure(exit_timeout=0.5); count, text = 3, '{SECRET} {KEY}'"
    assert agent.run(setup, WORK) == []
    assert "the next run will send them" in agent.stderr
    assert {stat.S_IMODE(path.stat().st_mode) for path in spilled(agent)} == {0o600}
    assert stat.S_IMODE(spilled(agent)[0].parent.stat().st_mode) == 0o700
    kept = "".join(path.read_text() for path in spilled(agent))
    assert "0 [REDACTED:openai_key] [REDACTED:secret]" in kept
    assert SECRET not in kept and KEY not in kept

    gateway.default = gateway.forward
    earlier, _ = agent.run("import causelog; causelog.event('log')")
    assert earlier.totals("event_count", "missing_events", "status") == (8, 0, "ok")
    assert spilled(agent) == []


def test_a_running_process_recovers_by_itself(agent, gateway):
    process = agent.start("count, text = 3, ''", WORK, "input()")
    until(lambda: spilled(agent))
    gateway.default = gateway.forward
    until(lambda: [session.summary["event_count"] for session in agent.sessions()] == [8])
    process.communicate("\n")


def test_events_wait_for_their_own_key_unless_sent_by_hand(agent):
    assert agent.run("count, text = 1, ''", WORK, CAUSELOG_API_KEY="a-key-that-was-revoked") == []
    assert "401" in agent.stderr
    assert agent.wait(agent.command("-m", "causelog", "flush")) == []
    [session] = agent.wait(agent.command("-m", "causelog", "flush", spilled(agent)[0].parent))
    assert session.summary["event_count"] == 4


def test_drops_at_the_end_of_a_run_show_as_missing_events(agent, gateway):
    limits = "import causelog; causelog.configure(max_queue_bytes=20_000, max_spill_bytes=100_000)"
    agent.run(limits, "count, text = 500, 'x' * 500", WORK)
    assert sum(path.stat().st_size for path in spilled(agent)) < 101_000
    gateway.default = gateway.forward
    [session] = agent.wait(agent.command("-m", "causelog", "flush"))
    [note] = session.of("log")
    assert note["seq"] == 1002
    assert int(note["dropped_events"]) == session.summary["missing_events"] == 1003 - len(session.events) > 500


def test_a_burst_beyond_the_memory_bound_loses_nothing(agent):
    limits = "import causelog; causelog.configure(max_queue_bytes=100_000, exit_timeout=100)"
    [session] = agent.run(limits, "count, text = 2000, 'x' * 200", WORK)
    assert session.totals("tool_calls", "event_count", "missing_events") == (2000, 4002, 0)


def test_memory_stays_bounded_while_the_server_hangs(agent, gateway):
    gateway.default = Answer(delay=60)
    agent.run(
        "import causelog, tracemalloc; causelog.configure(max_queue_bytes=2_000_000, exit_timeout=0)",
        "tracemalloc.start(); count, text = 600, '.' * 100_000",
        WORK,
        "print(tracemalloc.get_traced_memory()[1])",
    )
    assert int(agent.stdout) < 25_000_000
    assert sum(path.stat().st_size for path in spilled(agent)) > 60_000_000


def test_a_refused_event_is_counted_and_its_neighbours_are_kept(agent):
    [session] = agent.run("""
        import causelog
        with causelog.session("Refused"):
            causelog.event("causelog.erased")
            causelog.event("thought")
    """)
    assert session.of("log", "dropped_events") == [("1",)]
    assert session.totals("event_count", "missing_events") == (4, 1)
    assert "one was refused" in agent.stderr


def test_batches_are_halved_for_a_proxy_with_a_smaller_limit(agent, gateway):
    gateway.default = lambda r: failure(413, "large") if len(gzip.decompress(r.body)) > 3000 else gateway.forward(r)
    [session] = agent.run("count, text = 20, ''", WORK)
    assert session.totals("event_count", "missing_events") == (42, 0)


def test_no_server_and_no_disk_do_not_disturb_the_agent(agent, gateway):
    (agent.folder / "file").touch()
    agent.run("count, text = 2, ''", WORK, "print('done')", CAUSELOG_SPILL_DIR="file/spill")
    assert agent.stdout == "done\n"
    assert "6 events were dropped" in agent.stderr
