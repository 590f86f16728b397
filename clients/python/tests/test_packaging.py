import subprocess
import sys
import zipfile

from harness import ROOT, TESTS


def test_the_wheel_built_from_the_sdist_works_alone(agent):
    # `build` makes the sdist first, and the wheel from that, away from the repository.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", agent.folder, TESTS.parent], check=True)
    [wheel] = agent.folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert archive.read("causelog/delivery/audit-event.avsc") == (ROOT / "avro/audit-event.avsc").read_bytes()
        assert "causelog/py.typed" in archive.namelist()
        archive.extractall(agent.folder / "installed")
    source = "import causelog; causelog.event('log', output='password=hunter2hunter2')"
    # -S leaves out site-packages, and so every dependency.
    [session] = agent.wait(agent.command("-S", "-c", source, PYTHONPATH="installed"))
    assert session.of("log", "output") == [("password=[REDACTED:secret]",)]
