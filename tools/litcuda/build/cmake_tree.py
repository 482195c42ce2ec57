"""litcuda's own CMake tree for a project: configures it, runs Ninja, and keeps the errors."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import PIPE, STDOUT

from litcuda.base.errors import LitCudaError
from litcuda.base.files import require_plain_path, write_if_changed
from litcuda.base.package import PACKAGE
from litcuda.base.processes import capture, started
from litcuda.build.cmake_inputs import CMakeInputs
from litcuda.build.plan import Plan
from litcuda.machine.toolkit import Toolkit, describe, find_program

CMAKE_DIR = PACKAGE / "cmake"
FAILED = re.compile(r"FAILED: (?:\[code=\d+\] )?(.*)")
ERROR = re.compile(r"\berror\b|\bfatal\b|undefined reference")
# CMake reads these once, and then goes by its cache.
FIRST_CONFIGURE_VARIABLES = [
    "CC",
    "CXX",
    "CUDAHOSTCXX",
    "CFLAGS",
    "CXXFLAGS",
    "CUDAFLAGS",
    "LDFLAGS",
]
CACHE_ENTRY = re.compile(r'^(?![#/])"?([^":\n]+)"?:([A-Z]+)=(.*)$', re.MULTILINE)
# Names the tree in which litcuda itself has started Ninja.
DRIVEN = "LITCUDA_DRIVES"


class BuildTree:
    def __init__(
        self, project: Path, folder: Path, arguments: Sequence[str], identity: str
    ) -> None:
        """The tree is made afresh when `identity` changes; an empty one takes it as it is."""
        require_plain_path(project)
        self.project, self.folder = project, folder
        self.work = folder / "litcuda"
        self._arguments, self._identity = arguments, identity
        self.errors: dict[str, list[str]] = {}
        """For the outputs of each step that failed, what it printed."""

    @staticmethod
    def of_project(
        project: Path,
        name: str,
        toolkit: Toolkit,
        settings: Mapping[str, object],
        variables: Sequence[str] = (),
    ) -> "BuildTree":
        """`variables` are the project's own CMake settings, as `NAME=VALUE`."""
        if not (project / "CMakeLists.txt").is_file():
            raise LitCudaError(f"{project} has no CMakeLists.txt; `litcuda init` makes a project")
        project = project.resolve()
        return _own_tree(project, project / "build" / name, toolkit, settings, variables)

    @staticmethod
    def behind(folder: Path) -> "BuildTree":
        """The tree that checks the examples for the CMake tree in `folder`, with its settings."""
        cache = CACHE_ENTRY.findall(os.fsdecode((folder / "CMakeCache.txt").read_bytes()))
        values = {name: value for name, _, value in cache}
        project = Path(values["CMAKE_HOME_DIRECTORY"])
        if values.get("LITCUDA_OWN_TREE"):
            return BuildTree(project, folder, [], "")
        variables = [
            f"{name}:{kind}='{value}'"
            for name, kind, value in cache
            if _is_handed_on(name, kind, value, folder)
        ]
        toolkit = describe((folder / "litcuda" / "nvcc").read_text(encoding="utf-8").strip())
        return _own_tree(project, folder / "litcuda" / "tree", toolkit, {}, variables)

    def configure(self) -> Plan:
        command = [find_program("cmake"), f"-S{self.project}", f"-B{self.folder}", *self._arguments]
        stamp = self.folder / "tools.stamp"
        is_known = stamp.exists() and stamp.read_text(encoding="utf-8") == self._identity
        Plan.path(self.work).unlink(missing_ok=True)
        fresh = ["--fresh"] if self._identity and not is_known else []
        inputs = CMakeInputs(self.folder)
        if self._identity and inputs.have_changed():
            # A cache would keep an option's old default, which a new checkout does not have.
            (self.folder / "CMakeCache.txt").unlink(missing_ok=True)
        configured = capture([*command, *fresh], timeout=3600)
        if configured.status:
            raise LitCudaError(f"CMake could not configure {self.project}:\n{configured.errors}")
        if self._identity:
            inputs.note()
        if fresh:
            write_if_changed(stamp, self._identity)
        if not Plan.path(self.work).exists():
            raise LitCudaError(f"{self.project}/CMakeLists.txt never calls litcuda_add_examples()")
        self.errors.clear()
        return Plan.load(self.work)

    def build(self, targets: Sequence[str]) -> bool:
        """Shows progress, and goes on after a failure so that every broken example is found."""
        if not targets:
            return True
        command = [find_program("ninja"), "-k", "0", *dict.fromkeys(targets)]
        environment = os.environ | {DRIVEN: str(self.folder)}
        with started(
            command, cwd=self.folder, env=environment, stdout=PIPE, stderr=STDOUT
        ) as ninja:
            assert ninja.stdout
            errors: list[str] = []
            after_failed = False
            for raw in ninja.stdout:
                line = raw.decode(errors="replace").rstrip()
                if after_failed:  # the command line, which is long and tells a reader nothing
                    after_failed = False
                    continue
                if failed := FAILED.match(line):
                    errors, after_failed = self.errors.setdefault(failed[1], []), True
                    continue
                if line.startswith("ninja: error"):
                    raise LitCudaError(line)  # nothing was built, and nothing says what is stale
                if line.startswith("["):
                    errors = []
                else:
                    errors.append(line)
                if not line.startswith("ninja: "):
                    print(line, file=sys.stderr, flush=True)
            return ninja.wait() == 0

    def errors_of(self, output: str) -> list[str] | None:
        """The lines that say why the step with this output failed, if it did."""
        failed = (lines for names, lines in self.errors.items() if f" {output} " in f" {names} ")
        if (printed := next(failed, None)) is None:
            return None
        return list(filter(ERROR.search, printed)) or printed[-5:]


def _own_tree(
    project: Path,
    folder: Path,
    toolkit: Toolkit,
    settings: Mapping[str, object],
    variables: Sequence[str],
) -> BuildTree:
    tools = {
        "CMAKE_CUDA_COMPILER": toolkit.nvcc,
        "CMAKE_LINK_DEPENDS_USE_LINKER": False,  # the linker writes one list, and we ask for it
        "CMAKE_MAKE_PROGRAM": find_program("ninja"),
        "CMAKE_SUPPRESS_REGENERATION": True,  # a plan must not change under a running build
        "LITCUDA_OWN_TREE": True,
        "LITCUDA_PYTHON": sys.executable,
        "LitCuda_DIR": CMAKE_DIR,
    }
    arguments = ["-GNinja", *(f"-D{variable}" for variable in variables)]
    # CMake strips one pair of quotes, which must not be the value's own.
    arguments += [f"-D{key}='{value}'" for key, value in {**tools, **settings}.items()]
    # CMake caches what it learnt about the tools, and about where the project is.
    learnt = [project, tools, toolkit.version, shutil.which("mpicxx")]
    learnt += [os.environ.get(name) for name in FIRST_CONFIGURE_VARIABLES]
    learnt += [variable for variable in variables if not variable.startswith("LITCUDA_")]
    return BuildTree(project, folder.resolve(), arguments, str(learnt))


def _is_handed_on(name: str, kind: str, value: str, folder: Path) -> bool:
    """Not where the user's tree writes. What a package manager put there is only read."""
    is_read = kind == "FILEPATH" or name.endswith(("TOOLCHAIN_FILE", "PREFIX_PATH", "MODULE_PATH"))
    is_inside = Path(value).is_relative_to(folder)
    return kind not in ("INTERNAL", "STATIC") and (is_read or not is_inside)
