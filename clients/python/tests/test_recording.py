import json
import signal

import pytest

from harness import outline, until


def test_blocks_and_decorators_make_the_graph(agent):
    [session] = agent.run("""
        import causelog

        @causelog.tool
        def search(query, limit=3):
            return {"hits": [query]}

        with causelog.session("Plan a trip", agent="planner", objective_type="travel"):
            with causelog.task("Research") as research:
                later = causelog.task("Book", priority=2, depends_on=research).queue()
                causelog.task("Never").queue().drop()
                causelog.event("thought", output="Look first")
                search("Oslo", limit=1)
            later.select()
            with later, causelog.llm("m", [{"role": "user", "content": "Hi"}], agent="booker") as call:
                call.set(output="Hello", input_tokens=7, output_tokens=2, model_served="m-1")
    """)
    assert session.tree() == outline("""
        task Research
          task Book
            llm m
          task Never [dropped]
          tool search
    """)
    assert session.links("depends_on") == [("Research", "Book")]
    assert session.totals("objective", "status", "input_tokens", "missing_events") == ("Plan a trip", "ok", 7, 0)
    assert session.of("tool.started", "input", "agent") == [('{"query":"Oslo","limit":1}', "planner")]
    assert session.of("tool.ended", "output") == [('{"hits":["Oslo"]}',)]
    assert session.of("llm.ended", "agent", "model_served") == [("booker", "m-1")]
    assert session.nodes[session.of("thought")[0]["parent_step_id"]]["name"] == "Research"
    assert [event["seq"] for event in session.events] == list(range(len(session.events)))
    assert len({event["context_trace_id"] for event in session.events} - {None}) == 1
    assert agent.stderr == ""


def test_coroutines_and_generators_keep_their_own_parents(agent):
    [session] = agent.run("""
        import asyncio, causelog

        @causelog.tool
        def leaf(): ...

        @causelog.step
        def numbers():
            with causelog.step("inner"):
                yield 1
                leaf()
            yield 2

        @causelog.step
        async def letters():
            yield "a"
            leaf()

        async def branch(name, delay):
            async with causelog.task(name):
                await asyncio.sleep(delay)
                leaf()

        @causelog.session("Concurrent")
        async def main():
            await asyncio.gather(branch("slow", 0.02), branch("fast", 0))
            hung = asyncio.create_task(branch("hung", 60))
            await asyncio.sleep(0)
            hung.cancel()
            assert [letter async for letter in letters()] == ["a"]
            for _ in numbers():
                leaf()
            next(numbers())

        asyncio.run(main())
    """)
    assert session.tree() == outline("""
        task slow
          tool leaf
        task fast
          tool leaf
        task hung [cancelled]
        step letters
          tool leaf
        step numbers
          step inner
            tool leaf
        tool leaf
        tool leaf
        step numbers [cancelled]
          step inner [cancelled]
    """)
    assert ('["a"]',) in session.of("step.ended", "output")


def test_values_are_taken_when_recorded_and_none_can_break_the_agent(agent):
    [session] = agent.run("""
        import causelog

        class Hostile:
            def __repr__(self): raise RuntimeError

        loop = []
        loop.append(loop)
        history = [{"role": "user", "content": "first"}]
        with causelog.llm("m", history) as call:
            history[0]["content"] = "changed"
            history.append({"role": "user", "content": "second"})
            call.set(input_tokens=-1, status="fine", cost_usd=float("nan"))
        flat = {"n": 1}
        with causelog.step("s", input=flat):
            flat["n"] = 2
        for value in (Hostile(), loop, {(1, 2): 3}, "nul \\0 half \\ud83d", 2**53 + 1, "x" * 17_000_000):
            causelog.tool(lambda: value, name="t")()
    """)
    assert [message["content"] for message in session.of("llm.started")[0]["messages"]] == ["first"]
    assert session.of("llm.ended")[0]["attributes"] == {"input_tokens": "-1", "status": "fine", "cost_usd": "NaN"}
    assert session.of("step.started", "input") == [('{"n":1}',)]
    outputs = [output for (output,) in session.of("tool.ended", "output")]
    assert outputs == ["<Hostile>", "[[...]]", "{(1, 2): 3}", "nul \0 half \ufffd", "9007199254740993", None]
    assert "16 MiB" in session.of("tool.ended")[-1]["omitted.output"]
    assert session.totals("objective", "missing_events") == ("agent.py", 0)


def test_a_nested_session_is_linked_to_the_step_that_began_it(agent):
    outer, inner = agent.run("""
        import causelog
        with causelog.session("Outer"), causelog.task("Delegate"), causelog.session("Inner"), causelog.task("Work"):
            pass
    """)
    assert outer.events[0]["context_trace_id"] == inner.events[0]["context_trace_id"]
    why = agent.server.get(f"/sessions/{inner.id}/steps/{next(iter(inner.of('task.started')))['step_id']}/why")
    assert [node["name"] for node in why["data"]] == ["Delegate", "Work"]


def test_a_parent_may_be_an_id_or_a_step_that_has_yet_to_start(agent):
    [session] = agent.run("""
        import causelog
        late = causelog.task("late")
        late.event("log")
        causelog.tool("by step", parent=late).end()
        causelog.tool("by id", parent=late.step_id).end()
        late.end()
    """)
    assert session.tree() == ["task late", "  tool by step", "  tool by id"]


def test_entering_a_step_again_neither_ends_it_nor_loses_the_way_back(agent):
    [session] = agent.run("""
        import causelog
        with causelog.task("a") as a:
            with causelog.task("b"):
                with a:
                    causelog.tool("in a").end()
                causelog.tool("in b").end()
            a.set(output="last")
        causelog.tool("outside").end()
    """)
    assert session.tree() == ["task a", "  task b", "    tool in b", "  tool in a", "tool outside"]
    assert session.of("task.ended", "output") == [(None,), ("last",)]


def test_a_session_id_used_twice_loses_nothing(agent):
    [session] = agent.run("""
        import causelog, uuid
        name = str(uuid.uuid4())
        for turn in "ab":
            with causelog.session("Chat", session_id=name), causelog.task(turn):
                pass
    """)
    assert session.totals("event_count", "missing_events") == (8, 0)


@pytest.mark.parametrize(
    ("ending", "code", "outcome"),
    [
        ("raise TimeoutError('too slow')", 1, ("error", "timeout", "too slow")),
        ("sys.exit(3)", 3, ("error", "SystemExit", "3")),
        ("sys.exit(0)", 0, (None, None, None)),
        ("os._exit(4)", 4, ("error", "SystemExit", "4")),
    ],
)
def test_the_launcher_runs_a_script_as_python_does(agent, ending, code, outcome):
    source = (
        "import causelog, json, os, sys\ncauselog.event('log')\nprint(json.dumps([__name__, *sys.argv]), flush=True)"
    )
    [session] = agent.run(source, ending, launcher=True, arguments=["-m", "--help"], code=code)
    assert json.loads(agent.stdout) == ["__main__", "agent.py", "-m", "--help"]
    assert session.of("session.ended", "status", "error_type", "error_message") == [outcome]


def test_the_launcher_runs_a_module_and_names_a_missing_script(agent):
    (agent.folder / "bot.py").write_text("import causelog\ncauselog.event('log', output=__name__)")
    [session] = agent.wait(agent.command("-m", "causelog", "run", "-m", "bot"))
    assert session.of("log", "output") == [("__main__",)]
    agent.wait(agent.command("-m", "causelog", "run", "nothing.py"), code=2)
    assert "there is no file 'nothing.py'" in agent.stderr


def test_a_hang_is_visible_and_sigterm_ends_it(agent):
    process = agent.start("import causelog, time\nwith causelog.tool('stuck'): time.sleep(100)", launcher=True)
    try:
        until(lambda: [session.tree() for session in agent.sessions()] == [["tool stuck [running]"]])
    finally:
        process.terminate()
    [session] = agent.wait(process, code=-signal.SIGTERM)
    assert session.tree() == ["tool stuck [cancelled]"]
    assert session.of("session.ended", "status", "stop_reason") == [("cancelled", "SIGTERM")]


def test_disabled_runs_the_agent_and_records_nothing(agent):
    source = "import causelog\nprint(causelog.tool(lambda: 42)())"
    assert agent.run(source, launcher=True, CAUSELOG_DISABLED="true") == []
    assert agent.stdout == "42\n"
