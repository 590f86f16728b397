import json

import pytest

from harness import MODEL_KEY, outline
from scripted import SERVED, USAGE, Answer, chat, chat_stream, failure

OPENAI = """
    import asyncio, causelog, gc, openai
    client, async_client = causelog.wrap_openai(openai.OpenAI()), causelog.wrap_openai(openai.AsyncOpenAI())
    ask = {"model": "gpt-test", "messages": [{"role": "user", "content": "Hi"}]}
"""
ANTHROPIC = """
    import anthropic, asyncio, causelog
    client = causelog.wrap_anthropic(anthropic.Anthropic())
    async_client = causelog.wrap_anthropic(anthropic.AsyncAnthropic())
    ask = {"model": "claude", "max_tokens": 9, "system": "Be brief", "messages": [{"role": "user", "content": "Hi"}]}
"""
TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")


def prompts(session):
    return [[(m["role"], m["content"]) for m in event["messages"]] for event in session.of("llm.started")]


def test_chat_completions_with_every_attempt(agent, model):
    usage = USAGE | {
        "prompt_tokens_details": {"cached_tokens": 90},
        "completion_tokens_details": {"reasoning_tokens": 8},
    }
    retried = [failure(429, "Slow down"), chat("late", delay=5), failure(500, f"Bad key {MODEL_KEY}")]
    overflow = failure(400, "Too long", code="context_length_exceeded")
    model.answers = [*retried, chat("Hello", usage=usage), *retried[:1], chat(tools={"add": {"a": 1}}), overflow]
    [session] = agent.run(
        OPENAI,
        """
        answer = client.with_options(max_retries=3, timeout=1).chat.completions.create(**ask, temperature=0.5)
        assert answer.choices[0].message.content == "Hello"
        asyncio.run(async_client.chat.completions.with_raw_response.create(**ask))
        client.chat.completions.create(**ask)
        """,
        code=1,
        launcher=True,
    )
    assert session.of("llm.started", "attempt") == [(n,) for n in "1234121"]
    kinds = [kind for (kind,) in session.of("llm.ended", "error_type")]
    assert kinds == ["rate_limit", "timeout", "http_500", None, "rate_limit", None, "context_overflow"]
    assert len(session.links("retry_of")) == 4
    assert prompts(session) == [[("user", "Hi")]] * 7
    assert session.of("llm.started", "provider", "model_requested", "param.temperature")[0] == (
        "openai",
        "gpt-test",
        "0.5",
    )
    ended = session.of("llm.ended")
    assert ended[2]["error_message"] == "Bad key [REDACTED:secret]"
    assert [ended[3][key] for key in ("output", "model_served", *TOKENS)] == ["Hello", SERVED, 100, 20, 90, None, 8]
    assert json.loads(ended[5]["output"])["tool_calls"][0]["function"] == {"name": "add", "arguments": '{"a": 1}'}
    assert session.totals("llm_calls", "input_tokens") == (7, 200)


def test_chat_streams(agent, model):
    call = {"index": 0, "id": "call_1", "type": "function", "function": {"name": "add", "arguments": '{"a"'}}
    rest = {"index": 0, "function": {"arguments": ": 1}"}}
    broken = chat_stream("Hé", finish=None)
    broken.events.append({"error": {"message": "Overloaded", "type": "server_error"}})
    model.answers = [
        *[chat_stream("Hé", "llo")] * 2,
        chat_stream({"tool_calls": [call]}, {"tool_calls": [rest]}, finish="tool_calls"),
        chat_stream("Hé", finish=None),
        broken,
    ]
    [session] = agent.run(
        OPENAI,
        """
        async def main():
            return [chunk async for chunk in await async_client.chat.completions.create(**ask, stream=True)]

        stream = client.chat.completions.create(**ask, stream=True)
        assert type(stream) is openai.Stream and len(list(stream)) == len(asyncio.run(main())) == 5
        with client.chat.completions.stream(**ask) as helper:
            helper.get_final_completion()
        for _ in range(2):
            list(client.chat.completions.create(**ask, stream=True))
        """,
        code=1,
    )
    ended = session.of("llm.ended", "output", "input_tokens", "model_served", "error_type")
    assert ended[:2] == [("Héllo", 100, SERVED, None)] * 2
    assert json.loads(ended[2][0])["tool_calls"] == [
        {"id": "call_1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    ]
    assert ended[3:] == [("Hé", None, SERVED, "incomplete_stream"), ("Hé", None, SERVED, "server_error")]


def test_abandoned_streams_end_as_cancelled_with_what_had_come(agent, model):
    model.default = chat_stream("Part", finish=None, hang=True)
    [session] = agent.run(
        OPENAI,
        """
        def open_stream():
            return client.chat.completions.create(**ask, stream=True)

        async def cancelled():
            stream = await async_client.chat.completions.create(**ask, stream=True)
            await anext(stream), await anext(stream)
            await asyncio.wait([asyncio.ensure_future(anext(stream))], timeout=0.01)

        with causelog.task("closed"), open_stream() as stream:
            next(stream), next(stream)
        with causelog.task("left"):
            for chunk in open_stream():
                if chunk.choices[0].delta.content:
                    break
            gc.collect()
        with causelog.task("unread"):
            open_stream()
            gc.collect()
        with causelog.task("cancelled"):
            asyncio.run(cancelled())
        kept = open_stream()
        next(kept), next(kept)
        """,
    )
    assert session.of("llm.ended", "status", "output") == [
        ("cancelled", o) for o in ("Part", "Part", None, "Part", "Part")
    ]
    ends = [event["event_type"] for event in session.events if event["event_type"].endswith(".ended")]
    assert ends == ["llm.ended", "task.ended"] * 4 + ["llm.ended", "session.ended"]


def test_responses(agent, model):
    item = {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]}
    usage = {"input_tokens": 50, "output_tokens": 9, "output_tokens_details": {"reasoning_tokens": 4}}
    response = {"id": "r", "model": SERVED, "status": "completed", "output": [item], "usage": usage, "error": None}
    events = [
        {"type": "response.created", "response": response | {"status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_text.delta", "output_index": 0, "delta": "Hel"},
        {"type": "response.completed", "response": response},
    ]
    model.answers = [Answer(response), Answer(events=events), Answer(events=events[:2], hang=True)]
    [session] = agent.run(
        OPENAI,
        """
        async def main():
            result = {"type": "function_call_output", "call_id": "c", "output": "3"}
            async for _ in await async_client.responses.create(model="gpt-test", input=[result], stream=True):
                pass

        assert client.responses.create(model="gpt-test", instructions="Be brief", input="Hi").output_text == "Hello"
        asyncio.run(main())
        with client.responses.create(model="gpt-test", input=ask["messages"], stream=True) as stream:
            next(stream), next(stream)
        """,
    )
    assert prompts(session) == [[("system", "Be brief"), ("user", "Hi")], [("tool", "3")], [("user", "Hi")]]
    assert session.of("llm.ended", "output", "model_served", "input_tokens", "reasoning_tokens", "status") == [
        *[("Hello", SERVED, 50, 4, None)] * 2,
        ("Hel", SERVED, None, None, "cancelled"),
    ]


def test_anthropic(agent, model):
    usage = {"input_tokens": 50, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 50, "output_tokens": 7}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "claude-test-1", "usage": usage}
    whole = Answer(message | {"content": [{"type": "text", "text": "Hello"}], "stop_reason": "end_turn"})
    use = {"type": "tool_use", "id": "t", "name": "add", "input": {}}
    events = [
        {"type": "message_start", "message": message | {"content": [], "usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hel"}},
        {"type": "content_block_start", "index": 1, "content_block": use},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": '{"a":'}},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": "1}"}},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ]
    overloaded = failure(529, "Overloaded", type="overloaded_error")
    streams = [Answer(events=events), Answer(events=events), Answer(events=events[:3], hang=True)]
    model.answers = [overloaded, whole, overloaded, whole, *streams]
    [session] = agent.run(
        ANTHROPIC,
        """
        async def main():
            await async_client.messages.create(**ask)
            async with async_client.messages.stream(**ask) as stream:
                await stream.get_final_message()

        assert client.messages.create(**ask).content[0].text == "Hello"
        asyncio.run(main())
        list(client.messages.create(**ask, stream=True))
        with client.messages.stream(**ask) as stream:
            assert next(stream.text_stream) == "Hel"
        """,
    )
    assert prompts(session) == [[("system", "Be brief"), ("user", "Hi")]] * 7
    assert len(session.links("retry_of")) == 2
    blocks = json.dumps([{"type": "text", "text": "Hel"}, use | {"input": {"a": 1}}], separators=(",", ":"))
    assert session.of("llm.ended", "error_type", "output", "model_served", *TOKENS[:4]) == [
        *[("overloaded_error", *[None] * 6), (None, "Hello", "claude-test-1", 1000, 7, 900, 50)] * 2,
        *[(None, blocks, "claude-test-1", 1000, 7, 900, 50)] * 2,
        (None, "Hel", "claude-test-1", 1000, None, 900, 50),
    ]
    assert session.of("llm.ended")[1]["finish_reason"] == "end_turn"
    assert session.tree()[-1] == "llm claude [cancelled]"


def test_a_call_that_three_layers_see_is_one_step_per_attempt(agent, model):
    model.answers = [chat("one"), failure(500, "Oops"), chat("two")]
    [session] = agent.run(
        OPENAI,
        """
        causelog.instrument()
        causelog.wrap_openai(client)
        for name in ("plain", "retried"):
            with causelog.task(name), causelog.llm("mine") as call:
                call.set(output_tokens=client.chat.completions.create(**ask).usage.completion_tokens)
        """,
        launcher=True,
    )
    assert session.tree() == outline("""
        task plain
          llm mine
        task retried
          llm mine [error]
          llm gpt-test
    """)
    assert session.links("retry_of") == [("mine", "gpt-test")]
    assert session.totals("llm_calls", "input_tokens", "output_tokens") == (3, 200, 40)


@pytest.mark.parametrize("python", ["main", "legacy"])
def test_instrument_after_the_import_covers_old_and_new_openai(agent, model, python):
    model.answers = [chat("one"), chat_stream("tw", "o")]
    [session] = agent.run(
        """
        import causelog, openai
        create = (lambda **k: openai.ChatCompletion.create(**k))
        if hasattr(openai, "OpenAI"):
            create = openai.OpenAI().chat.completions.create
        causelog.instrument()
        create(model="gpt-test", messages=[{"role": "user", "content": "Hi"}])
        assert len(list(create(model="gpt-test", messages=[{"role": "user", "content": "Hi"}], stream=True))) == 5
        """,
        python=python,
    )
    assert session.of("llm.ended", "output", "model_served", "input_tokens") == [
        (o, SERVED, 100) for o in ("one", "two")
    ]
