import contextlib

import pytest

from harness import Agent, Server, until
from scripted import Scripted


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("data"))
    try:
        until(server.is_ready)
        yield server
    finally:
        server.process.terminate()
        server.process.wait()


@pytest.fixture
def model():
    with contextlib.closing(Scripted()) as scripted:
        yield scripted


@pytest.fixture
def agent(server, model, tmp_path):
    return Agent(server, model, tmp_path)
