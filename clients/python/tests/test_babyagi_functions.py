import json

from harness import outline
from scripted import SERVED, Answer, chat

CODE = 'def shout(text):\n    return text.upper() + "!"'


def answer(request):
    if request.path.endswith("embeddings"):
        usage = {"prompt_tokens": 3, "total_tokens": 3}
        return Answer({"model": "embedder", "data": [{"index": 0, "embedding": [0.5]}], "usage": usage})
    return chat(json.dumps({"code": CODE}) if b"Write shout" in request.body else "A description")


def test_the_real_framework(agent, model):
    model.default = answer
    [session] = agent.run(
        """
        import contextlib, json
        from unittest import mock
        import babyagi

        func = babyagi.get_func_instance()
        babyagi.add_key_wrapper("crm_key", "opensesame")
        babyagi.add_key_wrapper("unused_key", "abracadabra")
        described = {"description": "Described"}

        @babyagi.register_function(metadata={**described}, key_dependencies=["crm_key"])
        def fetch(customer):
            return f"{customer} by {globals()['crm_key']}"

        @babyagi.register_function(metadata=described, dependencies=["fetch"])
        def report(customer):
            return fetch(customer).title()[:3]

        @babyagi.register_function(metadata=described, triggers=["report"])
        def notify(text):
            raise ConnectionError("no mail server")

        @babyagi.register_function(metadata=described)
        def bare(number):
            return number + 1

        assert func.execute_function("report", "ada") == "Ada"
        assert bare(1) == babyagi.bare(1) == 2
        babyagi.add_new_function("shout", json.loads(babyagi.gpt_call("Write shout"))["code"], described)
        assert babyagi.shout("hi") == "HI!"
        func.update_function("shout", code="def shout(text):\\n    return text")
        func.activate_function_version("shout", 1)
        func.get_all_secret_keys()

        func.add_function("needy", described, "def needy(): pass", imports=["absent_module"])
        with mock.patch("subprocess.check_call", side_effect=OSError("offline")), contextlib.suppress(OSError):
            babyagi.needy()
        """,
        launcher=True,
        python="older",
    )
    startup = {step for step, flag in session.of("step.started", "step_id", "startup") if flag}
    assert startup
    assert session.tree(lambda n: n["step_id"] in startup or n["name"] == "function_added_or_updated") == outline("""
        tool add_key_wrapper
        tool add_key_wrapper
        tool report
          tool fetch
          tool notify [error]
        tool bare
        tool bare
        tool gpt_call
          llm gpt-4-turbo
        tool add_new_function
        tool shout
        tool needy [error]
          step pip install [error]
    """)
    assert ("report", "notify") in session.links("triggered_by")
    assert ("notify",) in session.of("trigger.fired", "name")
    assert ("fetch", '{"customer":"ada"}', "1") in session.of("tool.started", "name", "input", "function_version")
    assert ("ada by [REDACTED:secret]",) in session.of("tool.ended", "output")
    assert ("ConnectionError", "no mail server") in session.of("tool.ended", "error_type", "error_message")

    registered = session.of("function.registered", "name", "dependencies", "triggers")
    assert {("report", '["fetch"]', "[]"), ("notify", "[]", '["report"]')} <= set(registered)
    shout = [event for event in session.of("function.registered") if event["name"] == "shout"]
    assert [(e["change"], e["function_version"], e.get("generated"), e["input"] == CODE) for e in shout] == [
        ("added", "1", "true", True),
        ("updated", "2", None, False),
        ("activated", "1", "true", True),
    ]
    [author] = [event for event in session.of("llm.ended") if event["step_id"] == shout[0]["generated_by"]]
    assert (author["model_served"], author["input_tokens"]) == (SERVED, 100)
    assert session.summary["llm_calls"] == len(model.requests)

    assert session.of("secret.accessed", "name", "access") == [
        ("crm_key", "write"),
        ("unused_key", "write"),
        ("crm_key", "injected"),
        ("crm_key", "read"),
        ("unused_key", "read"),
    ]
    assert "opensesame" not in json.dumps(session.events) and "abracadabra" not in json.dumps(session.events)
