import json
import shutil

import pytest

from causelog.adapters.queue_matching import match_names
from harness import MODEL_KEY, TESTS, outline
from scripted import SERVED, chat, failure

LOOP = TESTS / "agents/task_loop.py"
# For each task: its result, the new tasks, and the ranking.
ROUNDS = [
    [
        "A plan",
        "1. Pick a name\n2. Get legal approval\n3. Write the first issue",
        "1. Write a first issue draft\n2. Pick a name",
    ],
    ["A draft", "1. Proofread", "1. Pick a name!\n2. Proofread\n3. Buy a domain"],
    ["Dispatch", "Nothing new", ""],
    ["No typos", "Nothing new", "1. Buy a domain"],
    ["Bought", "Nothing new", ""],
]
WAYS = {
    "launcher": ([LOOP], True),
    "first line": (["import causelog; causelog.instrument()", LOOP], False),
    "import": (["import causelog; causelog.instrument(); import babyagi; babyagi.main()"], False),
}


@pytest.mark.parametrize("way", WAYS)
def test_tasks_keep_their_identity_and_true_parents(agent, model, way):
    model.answers = [failure(429, "Slow down"), *(chat(text) for texts in ROUNDS for text in texts)]
    shutil.copy(LOOP, agent.folder / "babyagi.py")
    sources, launcher = WAYS[way]
    [session] = agent.run(*sources, launcher=launcher, python="legacy")

    assert session.tree(hide=lambda node: node["kind"] != "task") == outline("""
        task Make a plan
          task Pick a name
          task Get legal approval [dropped]
          task Write the first issue
            task Proofread
            task Buy a domain
    """)
    assert session.tree()[:6] == outline("""
        task Make a plan
          tool context_agent
          llm gpt-test [error]
          llm gpt-test
          step task_creation_agent
            llm gpt-test
    """)
    assert session.totals("objective", "status", "llm_calls", "input_tokens") == (
        "Launch the newsletter",
        "ok",
        16,
        1500,
    )
    assert session.of("session.started", "agent", "llm_model") == [("Editor", "gpt-test")]
    assert session.of("session.ended", "stop_reason") == [("queue empty",)]
    assert session.of("task.selected", "name", "source_id", "renamed_from")[:3] == [
        ("Make a plan", None, None),
        ("Write a first issue draft", "1", "Write the first issue"),
        ("Pick a name", "1", None),
    ]
    assert [output for (output,) in session.of("task.ended", "output") if output] == [texts[0] for texts in ROUNDS]
    changes = session.of("state.changed", "name", "output", "inferred")
    assert changes[:2] == [("result_1", "A plan", None), ("task name", "Write a first issue draft", "true")]
    queues = session.of("queue.reordered", "queue_before", "queue_after")
    assert len(queues) == 5
    assert [[session.nodes[step]["name"] for step in json.loads(queue)] for queue in queues[0]] == [
        ["Pick a name", "Get legal approval", "Write the first issue"],
        ["Write the first issue", "Pick a name"],
    ]
    assert session.links("triggered_by") == [("prioritization_agent", "Buy a domain")]
    assert len(session.links("retry_of")) == 1
    assert session.of("llm.started")[1]["messages"][0]["content"] == "Do Make a plan, given []"
    assert session.of("llm.ended")[1]["model_served"] == SERVED
    assert MODEL_KEY not in json.dumps(session.events)


def test_a_loop_at_module_level_whose_prioritiser_replaces_the_queue(agent):
    [session] = agent.run(
        """
        task_list = [{"task_id": 1, "task_name": "Start"}]

        def openai_call(prompt, model="llama"):
            if prompt == "Second":
                raise MemoryError("no room")
            return prompt.upper()

        def execution_agent(objective, task):
            return openai_call(task)

        def task_creation_agent(objective, result, task_description, task_list):
            return [{"task_name": name} for name in ("First", "Second")]

        def prioritization_agent(this_task_id):
            global task_list
            task_list = task_list[::-1]

        while task_list:
            task = task_list.pop(0)
            result = execution_agent("Local", task["task_name"])
            task_list += task_creation_agent("Local", result, task["task_name"], [])
            prioritization_agent(1)
        """,
        launcher=True,
        code=1,
    )
    assert session.tree(hide=lambda node: node["kind"] == "step") == outline("""
        task Start
          llm llama
          task First [pending]
          task Second [error]
            llm llama [error]
    """)
    assert session.totals("objective", "status") == ("Local", "error")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (["Call Bob", "Call Bob"], ["Call Bob"] * 3, {0: 0, 1: 1}),
        (["Don't e-mail Bob."], ["2. dont email bob"], {0: 0}),
        (["Write chapter 1", "Write chapter 2"], ["Write up chapter 2", "Write up chapter 1"], {0: 1, 1: 0}),
        (["Research competitors' prices"], ["Researching the price of each competitor"], {0: 0}),
        (["Get legal approval"], ["Get more coffee"], {}),
        (["Write chapter 1"], ["Write chapter 2"], {}),
        (["调查竞争对手的价格"], ["调查主要竞争对手价格"], {0: 0}),
    ],
)
def test_matching_names(old, new, expected):
    assert {index: match.old_index for index, match in match_names(old, new).items()} == expected
