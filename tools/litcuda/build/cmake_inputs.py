"""The project's files that CMake read when it last configured a tree, from its file API."""

import json
import os
from pathlib import Path

from litcuda.base.files import write_if_changed
from litcuda.build.receipts import version_of


class CMakeInputs:
    def __init__(self, folder: Path) -> None:
        self._api = folder / ".cmake" / "api" / "v1"
        self._noted = folder / "inputs.json"
        write_if_changed(self._api / "query" / "cmakeFiles-v1", "")

    def have_changed(self) -> bool:
        try:
            noted = json.loads(self._noted.read_bytes())
        except (OSError, ValueError):
            return True
        return any(version_of(path) != version for path, version in noted.items())

    def note(self) -> None:
        newest = max(self._api.glob("reply/cmakeFiles-v1-*.json"), key=os.path.getmtime)
        reply = json.loads(newest.read_bytes())
        own = (one for one in reply["inputs"] if not (one.get("isCMake") or one.get("isGenerated")))
        paths = (os.path.join(reply["paths"]["source"], one["path"]) for one in own)
        write_if_changed(self._noted, json.dumps({path: version_of(path) for path in paths}))
