"""`python -m causelog`."""

import argparse
import builtins
import importlib.machinery
import os
import runpy
import signal
import sys
import types
from pathlib import Path

from . import runtime
from .adapters import instrument
from .adapters.babyagi_classic import instrument_script
from .delivery.sender import Sender
from .delivery.spill import Spill
from .errors import outcome_of
from .settings import is_disabled, read_settings


def _on_terminate(number: int, _frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)
    runtime.finish({"status": "cancelled", "stop_reason": "SIGTERM"})
    signal.raise_signal(number)


def _run_script(path: str) -> None:
    """As Python itself does it. runpy would take `__main__` away again while the script's threads still need it."""
    code = compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)
    main = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader, __builtins__=builtins, __cached__=None)
    sys.modules["causelog.__main__"], sys.modules["__main__"] = sys.modules["__main__"], main
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    if not is_disabled():
        instrument_script(code, vars(main))
    exec(code, vars(main))


def _run(target: str, arguments: list[str], is_module: bool) -> None:
    sys.argv = [target, *arguments]
    instrument()
    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _on_terminate)
    try:
        if is_module:
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        else:
            _run_script(os.path.abspath(target))
    except SystemExit as stop:
        runtime.process.outcome = outcome_of(stop)
        raise


def _flush(folder: Path | None) -> None:
    settings = read_settings()
    spill = Spill(folder, settings.max_spill_bytes) if folder else None
    sender = Sender(settings, runtime.process.producer, spill)
    if not sender.flush(None) or sender.dropped:
        sys.exit(f"Not everything in {sender.spill.folder} could be sent.")
    print(f"Nothing is left in {sender.spill.folder}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m causelog", description="Record an AI agent in Causelog.")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="run a script or module, recording the frameworks and SDKs that it uses")
    run.add_argument("-m", dest="is_module", action="store_true", help="the target is a module, as in python -m")
    run.add_argument("target", nargs=argparse.REMAINDER, metavar="agent.py [arguments]")
    flush = commands.add_parser("flush", help="send the events that earlier runs left on disk")
    flush.add_argument("folder", nargs="?", type=Path, help="a folder left under another address or key")
    options = parser.parse_args()
    if options.command == "flush":
        if options.folder and not options.folder.is_dir():
            flush.error(f"there is no folder {str(options.folder)!r}")
        _flush(options.folder)
    elif not options.target:
        run.error("name the script to run")
    elif not options.is_module and not os.path.isfile(options.target[0]):
        run.error(f"there is no file {options.target[0]!r}; for a module or package, use -m")
    else:
        _run(options.target[0], options.target[1:], options.is_module)


if __name__ == "__main__":
    main()
