import json

import pytest

from harness import MODEL_KEY, outline
from scripted import SERVED, chat, failure

SETUP = """
    import asyncio, autogen
    config = {"config_list": [{"model": "gpt-test"}], "cache_seed": None}
    user = autogen.UserProxyAgent(
        "user", human_input_mode="NEVER", code_execution_config=False,
        is_termination_msg=lambda m: m["content"] == "Bye"
    )
"""
STARTS = {"sync": "user.initiate_chat({})", "async": "asyncio.run(user.a_initiate_chat({}))"}


@pytest.mark.parametrize("start", STARTS)
def test_replies_tools_and_fallbacks(agent, model, start):
    model.answers = [
        chat("late", delay=5),
        chat(tools={"add": {"a": 1, "b": 2}, "fetch": {}, "unknown": {}}),
        failure(500, "Oops"),
        chat("Bye"),
    ]
    [session] = agent.run(
        SETUP,
        """
        def fetch():
            raise TimeoutError("no answer")

        config["config_list"] = [{"model": name, "timeout": 1, "max_retries": 0} for name in ("primary", "backup")]
        user.register_function({"add": lambda a, b: a + b, "fetch": fetch})
        assistant = autogen.AssistantAgent("assistant", llm_config=config)
        """,
        STARTS[start].format("assistant, message='Add up'"),
        launcher=True,
        python="older",
    )
    assert session.tree() == outline("""
        task Add up
          step assistant replies
            llm primary [error]
            llm backup
          step user replies
            tool add
            tool fetch [error]
            tool unknown [error]
          step assistant replies
            llm primary [error]
            llm backup
          step user replies
    """)
    assert session.totals("objective", "status", "llm_calls", "input_tokens") == ("Add up", "ok", 4, 200)
    assert session.links("retry_of") == [("primary", "backup")] * 2
    assert len(session.links("triggered_by")) == 3
    assert session.of("llm.ended", "error_type", "model_served")[:2] == [("timeout", None), (None, SERVED)]
    assert session.of("tool.started", "tool_call_id", "input", "agent")[0] == ("call_add", '{"a": 1, "b": 2}', "user")
    assert session.of("tool.ended", "error_type") == [(None,), ("timeout",), ("tool_error",)]
    assert session.of("message", "agent", "recipient") == [("user", "assistant"), ("assistant", "user")] * 2
    assert MODEL_KEY not in json.dumps(session.events)


@pytest.mark.parametrize("start", STARTS)
def test_group_chat_rounds_and_handoffs(agent, model, start):
    model.answers = [chat(text) for text in ("writer", "A poem", "critic", "Too short")]
    [session] = agent.run(
        SETUP,
        """
        members = [autogen.AssistantAgent(name, llm_config=config) for name in ("writer", "critic")]
        manager = autogen.GroupChatManager(autogen.GroupChat([user, *members], [], max_round=3), llm_config=config)
        """,
        STARTS[start].format("manager, message='Write a poem'"),
        launcher=True,
        python="older",
    )
    assert session.tree() == outline("""
        task Write a poem
          step select speaker
            llm gpt-test
          step writer replies
            llm gpt-test
          step select speaker
            llm gpt-test
          step critic replies
            llm gpt-test
    """)
    assert session.of("message", "agent", "output") == [
        ("user", "Write a poem"),
        ("writer", "A poem"),
        ("critic", "Too short"),
    ]
    assert session.of("handoff", "agent", "recipient") == [("writer", "critic")]
    assert session.links("handoff_from") == [("writer replies", "critic replies")]
    assert session.of("step.started", "round") == [(None,), ("1",), (None,), ("2",)]
    assert session.of("llm.started", "agent") == [("chat_manager",), ("writer",), ("chat_manager",), ("critic",)]


def test_cache_hits_code_human_input_and_custom_clients(agent, model):
    model.answers = [chat("```sh\nexit 3\n```")]
    live, cached, custom = agent.run(
        SETUP,
        """
        from types import SimpleNamespace
        from autogen.coding import LocalCommandLineCodeExecutor

        coder = autogen.AssistantAgent("coder", llm_config={"config_list": config["config_list"]})
        for code in ({"use_docker": False}, {"executor": LocalCommandLineCodeExecutor()}):
            runner = autogen.UserProxyAgent("runner", human_input_mode="NEVER", code_execution_config=code)
            coder.update_max_consecutive_auto_reply(1)
            coder.human_input_mode = "NEVER"
            runner.initiate_chat(coder, message="Run it")

        class Local:
            def __init__(self, config): ...
            def create(self, params): return SimpleNamespace(model="local-1")
            def message_retrieval(self, response): return ["Why?"]
            def cost(self, response): return 0
            def get_usage(self, response):
                return {"prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 6, "cost": 0, "model": "local-1"}

        class Person(autogen.UserProxyAgent):
            def get_human_input(self, prompt): return "exit"

        config["config_list"] = [{"model": "local", "model_client_cls": "Local"}]
        local = autogen.AssistantAgent("local", llm_config=config)
        local.register_model_client(Local)
        Person("person", code_execution_config=False).initiate_chat(local, message="Ask me")
        """,
        launcher=True,
        python="older",
    )
    expected = outline("""
        task Run it
          step coder replies
            llm gpt-test
          step runner replies
            tool execute_code [error]
          step coder replies
    """)
    assert live.tree() == cached.tree() == expected
    assert live.of("tool.ended", "exit_code") == cached.of("tool.ended", "exit_code") == [("3",)]
    assert live.of("llm.started", "cache_hit") + cached.of("llm.started", "cache_hit") == [(None,), ("true",)]
    assert cached.of("llm.ended", "model_served") == [(SERVED,)]
    assert live.summary["input_tokens"] == 100 and not cached.summary["input_tokens"]
    assert custom.tree()[1:] == [
        "  step local replies",
        "    llm local",
        "  step person replies",
        "    step human input",
    ]
    assert custom.of("llm.ended", "output", "model_served", "input_tokens") == [("Why?", "local-1", 5)]
