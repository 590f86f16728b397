import pytest

from harness import outline
from scripted import SERVED, chat, chat_stream, failure

SETUP = """
    import asyncio
    from autogen_agentchat.agents import AssistantAgent, BaseChatAgent, CodeExecutorAgent
    from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
    from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat, Swarm
    from autogen_core import SingleThreadedAgentRuntime
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    info = {"vision": False, "function_calling": True, "json_output": False, "structured_output": False, "family": "x"}
    client = OpenAIChatCompletionClient(model="gpt-test", model_info=info, max_retries=1, timeout=2)
"""


def test_a_swarm_with_tools_a_timeout_and_a_handoff(agent, model):
    model.answers = [
        chat("late", delay=10),
        chat("Let me look", tools={"add": {"a": 1, "b": 2}, "fetch": {}, "unknown": {}}),
        chat(tools={"transfer_to_billing": {}}),
        chat_stream("Refunded. ", "DONE"),
    ]
    [session] = agent.run(
        SETUP,
        """
        import causelog

        @causelog.tool
        def add(a: int, b: int) -> int:
            return a + b

        async def fetch() -> str:
            raise KeyError("order")

        triage = AssistantAgent("triage", client, tools=[add, fetch], handoffs=["billing"])
        billing = AssistantAgent("billing", client, model_client_stream=True)
        asyncio.run(Swarm([triage, billing], termination_condition=TextMentionTermination("DONE")).run(task="Refund"))
        """,
        launcher=True,
    )
    assert session.tree(hide=lambda node: node["name"] == "select speaker") == outline("""
        task Refund
          step triage replies
            llm gpt-test [error]
            llm gpt-test
            tool add
            tool fetch [error]
            tool unknown [error]
          step triage replies
            llm gpt-test
            tool transfer_to_billing
          step billing replies
            llm gpt-test
    """)
    assert session.totals("objective", "status", "llm_calls", "input_tokens") == ("Refund", "ok", 4, 300)
    assert session.of("llm.ended", "error_type", "model_served") == [("timeout", None), *[(None, SERVED)] * 3]
    assert {("KeyError",), ("tool_error",)} < set(session.of("tool.ended", "error_type"))
    assert session.of("handoff", "agent", "recipient") == [("triage", "billing")]
    assert session.links("handoff_from") == [("triage replies", "billing replies")]
    assert session.of("thought", "agent", "output") == [("triage", "Let me look")]
    assert session.of("session.ended", "output", "stop_reason") == [("Refunded. DONE", "Text 'DONE' mentioned")]


@pytest.mark.parametrize("runtime", ["None", "SingleThreadedAgentRuntime()"])
def test_selector_rounds_in_any_runtime(agent, model, runtime):
    model.answers = [chat(text) for text in ("writer", "A poem", "critic", "Too short")]
    [session] = agent.run(
        SETUP,
        f"""
        async def main():
            if runtime := {runtime}:
                runtime.start()
            members = [AssistantAgent(name, client) for name in ("writer", "critic", "editor")]
            team = SelectorGroupChat(members, client, termination_condition=MaxMessageTermination(3), runtime=runtime)
            async for _ in team.run_stream(task="Write a poem"):
                pass

        asyncio.run(main())
        """,
        launcher=True,
    )
    rounds = [
        [f"  step {name}", "    llm gpt-test"]
        for who in ("writer", "critic")
        for name in ("select speaker", f"{who} replies")
    ]
    assert session.tree() == ["task Write a poem", *(line for lines in rounds for line in lines)]
    assert session.of("message", "agent") == [("user",), ("writer",), ("critic",)]
    assert session.of("step.ended", "output") == [("writer",), ("A poem",), ("critic",), ("Too short",)]
    assert session.of("handoff", "agent", "recipient") == [("writer", "critic")]


def test_lone_agents_with_a_cache_another_client_and_a_failure(agent, model):
    model.answers = [chat("Paris"), failure(400, "Refused")]
    live, cached, replayed, failed = agent.run(
        SETUP,
        """
        import causelog
        from autogen_ext.models.cache import ChatCompletionCache
        from autogen_ext.models.replay import ReplayChatCompletionClient

        causelog.instrument()
        cache = ChatCompletionCache(client)

        async def main():
            for model in (cache, cache, ReplayChatCompletionClient(["Lyon"]), client):
                await AssistantAgent("guide", model).run(task="Capital?")

        asyncio.run(main())
        """,
        code=1,
    )
    assert live.tree() == cached.tree() == ["task Capital?", "  step guide replies", "    llm gpt-test"]
    assert live.of("llm.started", "cache_hit") + cached.of("llm.started", "cache_hit") == [(None,), ("true",)]
    assert live.summary["input_tokens"] == 100 and not cached.summary["input_tokens"]
    assert replayed.of("llm.ended", "output") == [("Lyon",)]
    assert [node["status"] for node in failed.nodes.values()] == ["error"] * 3
    assert failed.summary["status"] == "error"


def test_custom_agents_code_and_agents_as_tools_within_the_users_session(agent, model):
    model.answers = [chat(tools={"expert": {"task": "Think"}}), chat("42")]
    [session] = agent.run(
        SETUP,
        """
        import causelog
        from autogen_agentchat.base import Response
        from autogen_agentchat.messages import TextMessage
        from autogen_agentchat.tools import AgentTool
        from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor

        class Coder(BaseChatAgent):
            produced_message_types = (TextMessage,)
            async def on_reset(self, cancellation_token): ...
            async def on_messages(self, messages, cancellation_token):
                return Response(chat_message=TextMessage(content="```sh\\necho hi\\n```", source=self.name))

        async def main():
            members = [
                Coder("coder", "Writes code"),
                CodeExecutorAgent("runner", LocalCommandLineCodeExecutor(work_dir=".")),
                AssistantAgent("asker", client, tools=[AgentTool(AssistantAgent("expert", client))]),
            ]
            await RoundRobinGroupChat(members, max_turns=3).run(task="Go")

        with causelog.session("Mine"):
            asyncio.run(main())
        """,
        launcher=True,
    )
    assert session.summary["objective"] == "Mine"
    assert session.tree(hide=lambda node: node["name"] == "select speaker") == outline("""
        task Go
          step coder replies
          step runner replies
            tool execute_code
          step asker replies
            llm gpt-test
            tool expert
              task Think
                step expert replies
                  llm gpt-test
    """)
