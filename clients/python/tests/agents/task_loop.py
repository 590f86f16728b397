"""A task loop with the names and habits of classic BabyAGI: ids that are ranks, and a queue that a model rewrites."""

import os
import re
from collections import deque

import openai

OBJECTIVE = "Launch the newsletter"
INSTANCE_NAME = "Editor"
LLM_MODEL = "gpt-test"
OPENAI_API_KEY = os.environ["OPENAI_API_KEY"]


class Results:
    def __init__(self):
        self.names = {}

    def add(self, task, result, result_id):
        self.names[result_id] = task["task_name"]


class Tasks:
    def __init__(self):
        self.tasks = deque()


results_storage, tasks_storage = Results(), Tasks()


def openai_call(prompt, model=LLM_MODEL):
    for _ in range(3):
        try:
            answer = openai.ChatCompletion.create(model=model, messages=[{"role": "system", "content": prompt}])
            return answer.choices[0].message.content
        except openai.error.RateLimitError:
            continue


def numbered(prompt):
    items = re.findall(r"(\d+)\. (.+)", openai_call(prompt))
    return [{"task_id": rank, "task_name": re.sub(r"[^\w ]", "", name)} for rank, name in items]


def task_creation_agent(objective, result, task_description, task_list):
    return numbered(f"What follows from {result}?")


def prioritization_agent():
    return numbered(f"Rank {[task['task_name'] for task in tasks_storage.tasks]}")


def execution_agent(objective, task):
    return openai_call(f"Do {task}, given {context_agent(objective, 5)}")


def context_agent(query, top_results_num):
    return list(results_storage.names.values())[:top_results_num]


tasks_storage.tasks.append({"task_id": 1, "task_name": "Make a plan"})


def main():
    while tasks_storage.tasks:
        task = tasks_storage.tasks.popleft()
        result = execution_agent(OBJECTIVE, task["task_name"])
        results_storage.add(task, result, f"result_{task['task_id']}")
        tasks_storage.tasks.extend(task_creation_agent(OBJECTIVE, result, task["task_name"], []))
        tasks_storage.tasks = deque(prioritization_agent() or tasks_storage.tasks)


if __name__ == "__main__":
    main()
