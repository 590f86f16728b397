"""Packs the files that the client shares with the server. In the source tree they are only links."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SHARED = ("avro/audit-event.avsc", "libs/redaction/src/patterns.json")


class SharedFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, dict[str, str]]) -> None:
        root = Path(self.root)
        # An unpacked sdist already holds copies, and an editable install follows the links.
        if (root / "PKG-INFO").exists() or version == "editable":
            return
        package = "src/causelog" if self.target_name == "sdist" else "causelog"
        for path in SHARED:
            build_data["force_include"][str(root.parents[1] / path)] = f"{package}/delivery/{Path(path).name}"
        build_data["force_include"][str(root.parents[1] / "LICENSE")] = f"{package}/LICENSE"
