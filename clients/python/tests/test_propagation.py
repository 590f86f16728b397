import json

import pytest

from harness import outline

LEAF = """
    import asyncio, causelog, multiprocessing, os, subprocess, sys, threading
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from multiprocessing.pool import ThreadPool

    def leaf(name):
        with causelog.tool(name):
            return name
"""


def test_threads_and_pools_take_the_scope_in_which_a_job_was_handed_over(agent):
    [session] = agent.run(
        LEAF,
        """
        class Worker(threading.Thread):
            def run(self):
                leaf("subclass")

        async def in_executor():
            await asyncio.get_running_loop().run_in_executor(None, leaf, "executor")

        pool, old_pool = ThreadPoolExecutor(1), ThreadPool(1)
        with causelog.session("Threads"):
            with causelog.task("a"):
                for thread in (threading.Thread(target=leaf, args=["thread"]), Worker()):
                    thread.start()
                    thread.join()
                pool.submit(leaf, "submit").result()
                callback = causelog.bind(leaf)
            with causelog.task("b"):
                list(pool.map(leaf, ["map"]))
                old_pool.map(leaf, ["old pool"])
                asyncio.run(in_executor())
                callback("bound")
        """,
    )
    assert session.tree() == outline("""
        task a
          tool thread
          tool subclass
          tool submit
          tool bound
        task b
          tool map
          tool old pool
          tool executor
    """)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_each_process_is_a_producer_in_the_same_session(agent, method):
    [session] = agent.run(
        LEAF,
        f"""
        if __name__ == "__main__":
            causelog.add_secret("known only to the parent")
            context = multiprocessing.get_context("{method}")
            with causelog.session("Processes"), context.Pool(1) as pool, ProcessPoolExecutor(1, context) as executor:
                with causelog.task("a"):
                    process = context.Process(target=leaf, args=["known only to the parent"])
                    process.start()
                    process.join()
                    assert pool.map(leaf, ["pool"]) == ["pool"]
                with causelog.task("b"):
                    pool.apply(leaf, ["pool again"])
                    assert executor.submit(leaf, "executor").result() == "executor"
        """,
        launcher=True,
    )
    assert session.tree() == outline("""
        task a
          tool [REDACTED:secret]
          tool pool
        task b
          tool pool again
          tool executor
    """)
    assert len({event["producer_id"] for event in session.events}) == 4
    assert session.totals("event_count", "missing_events") == (14, 0)


def test_subprocesses_and_bare_forks_join_the_step_that_started_them(agent):
    [session] = agent.run(
        LEAF,
        """
        if len(sys.argv) > 1:
            sys.exit(not leaf(sys.argv[1]))

        async def in_asyncio():
            await (await asyncio.create_subprocess_exec(sys.executable, "agent.py", "asyncio")).wait()

        with causelog.session("Children", agent="it's $(me)"), causelog.task("parent"):
            subprocess.run([sys.executable, "agent.py", "run"], check=True)
            subprocess.run([sys.executable, "agent.py", "own env"], env=dict(os.environ), check=True)
            os.system(f"{sys.executable} agent.py system")
            asyncio.run(in_asyncio())
            if os.fork() == 0:
                sys.exit(not leaf("fork"))
            os.wait()
            subprocess.run(["printenv", "CAUSELOG_CONTEXT"])
        """,
    )
    assert session.tree() == ["task parent", *(f"  tool {n}" for n in ("run", "own env", "system", "asyncio", "fork"))]
    assert session.totals("event_count", "missing_events") == (14, 0)
    assert {node["agent"] for node in session.nodes.values()} == {"it's $(me)"}
    [task] = session.of("task.started")
    assert json.loads(agent.stdout) == {k: task[k] for k in ("session_id", "step_id", "context_trace_id", "agent")}


def test_a_context_travels_as_json_and_a_bad_one_is_named(agent):
    [session] = agent.run(
        LEAF,
        """
        import json
        with causelog.task("enqueue"):
            job = json.dumps(causelog.context())
        with causelog.resume(json.loads(job)):
            leaf("job")
        """,
        CAUSELOG_CONTEXT="not json",
    )
    assert session.tree() == ["task enqueue", "  tool job"]
    assert "CAUSELOG_CONTEXT must be a JSON object" in agent.stderr
