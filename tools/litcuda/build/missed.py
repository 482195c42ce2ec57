"""Extends a fingerprint to the project's files and definitions that the plan's scan missed."""

import functools
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from litcuda.build.graph import Step
from litcuda.build.keys import Keys
from litcuda.build.plan import Planned, Project
from litcuda.machine import usage
from litcuda.machine.nvcc import library_folder
from litcuda.source.fingerprint import extended
from litcuda.source.includes import Scanner, lines_of, once_a_version

DEFINE, FORCE_INCLUDE = ("-D", "--define-macro"), ("-include", "--pre-include")
LIBRARY = re.compile(r"/lib([^/]+?)\.(?:a|so[.\d]*)$")


class Missed:
    def __init__(self, project: Project, keys: Keys) -> None:
        self.project, self.keys = project, keys
        self._words = functools.cache(lambda step: usage.spelled_out(step.words, keys.graph.folder))
        self._real = functools.cache(os.path.realpath)
        self._scanner = functools.cache(lambda folders: Scanner(list(map(Path, folders))))
        self._own = functools.cache(self._own_files)
        self._folders = functools.cache(self._own_folders)
        installed = [sys.prefix, str(library_folder(project.nvcc).parent), project.work]
        self._roots = [*project.machine_folders, *_enclosing_project(Path(project.root))]
        self._not_ours = (
            *(f"{root}/." for root in self._roots),  # such as a virtual environment
            *(f"{path}/" for path in installed if not Path(project.root).is_relative_to(path)),
        )

    def fingerprint(self, planned: Planned) -> str:
        job = planned.job
        if not planned.program:
            return job.fingerprint
        steps = self.keys.graph.steps_for(planned.program)
        compiles = [step for step in steps if step.compiles]
        scanned = set(map(self._real, planned.scanned))
        files = {file for step in compiles for file in self._own(step)} - scanned
        folders = dict.fromkeys(self.folders(planned))
        # Which headers the compiler reads depends on the card, so every branch counts here too.
        if files or folders.keys() - set(self.project.folders):
            scanner = self._scanner(tuple(dict.fromkeys([*self.project.folders, *folders])))
            found = scanner.scan(list(map(Path, [planned.scanned[0], *sorted(scanned | files)])))
            files = {self._real(str(path)) for path in found.files} - scanned
        definitions = self._definitions(planned, compiles, scanned | files)
        files.update(file for step in steps if step.links for file in self._own(step))
        ours = (Path(file) for file in files if "/CMakeFiles/" not in file)  # not a unity source
        return extended(job.fingerprint, ours, definitions, self._roots)

    def folders(self, planned: Planned) -> list[str]:
        """The project's own, among those that are searched for headers."""
        steps = self.keys.graph.steps_for(planned.program)
        return [folder for step in steps if step.compiles for folder in self._folders(step)]

    def libraries(self, planned: Planned) -> list[str]:
        """The project's own that the program is linked with, as `-l` names them."""
        link = self.keys.graph.maker(planned.job.command[0]) if planned.program else None
        ours = (path for path in (link.inputs if link else []) if self._is_ours(path))
        return [found[1] for path in ours if (found := LIBRARY.search(path))]

    def _is_ours(self, path: str, homes: Iterable[str] = ()) -> bool:
        """By how the path is spelled, so that `../include` and a linked folder belong too."""
        inside = tuple(f"{home}/" for home in [*self._roots, *homes])
        return f"{path}/".startswith(inside) and not (
            f"{os.path.normpath(path)}/".startswith(self._not_ours)
        )

    def _own_folders(self, step: Step) -> list[str]:
        folders = usage.include_folders(self._words(step), self.keys.graph.folder)
        return [self._real(one) for one in folders if self._is_ours(one, _homes(step))]

    def _own_files(self, step: Step) -> list[str]:
        """The project's, among what a compile or a link read."""
        graph, receipt = self.keys.graph, self.keys.receipt(step)
        files = [*step.inputs, *(receipt.files if receipt else [])]
        if step.compiles:
            forced = usage.option_values(self._words(step), FORCE_INCLUDE)
            files += [os.path.join(graph.folder, name) for name in forced]
        else:  # what is built differs from tree to tree
            files = [file for file in files if not file.startswith(f"{graph.folder}/")]
        homes = _homes(step) if step.compiles else []
        ours = (file for file in files if self._is_ours(file, homes) and os.path.isfile(file))
        sources = (file for file in ours if not (maker := graph.maker(file)) or maker.generates)
        return list(map(self._real, sources))

    def _definitions(self, planned: Planned, compiles: list[Step], files: set[str]) -> set[str]:
        """Those that the project's code names. The rest come with packages, and vary by machine."""
        counted = usage.option_values(planned.job.run.compile_flags, DEFINE)
        counted += self.project.library_definitions
        conditional = [text for text in counted if "$<" in text]
        given = {one for step in compiles for one in usage.option_values(self._words(step), DEFINE)}
        return {
            definition
            for definition in given.difference(counted)
            if not _is_cmakes(name := definition.partition("=")[0].partition("(")[0])
            and not any(definition in text for text in conditional)
            and any(name in _identifiers(Path(file)) for file in files)
        }


def _enclosing_project(root: Path) -> list[str]:
    """The repository or larger CMake project that `root` is a folder of, if there is one."""
    for folder in [root, *root.parents]:
        if folder == Path.home():
            break
        if (folder / ".git").exists() or (folder != root and (folder / "CMakeLists.txt").exists()):
            return [str(folder)]
    return []


def _homes(step: Step) -> list[str]:
    """A source that the project compiles is its own wherever it lies, as are its neighbours."""
    return [os.path.dirname(source) for source in step.inputs[:1]]


def _is_cmakes(macro: str) -> bool:
    """For the build type, a shared library, or the MPI that litcuda asks it for."""
    return macro == "NDEBUG" or macro.endswith(("_EXPORTS", "_SKIP_MPICXX"))


@once_a_version
def _identifiers(path: Path) -> set[str]:
    return {token.text for line in lines_of(path) for token in line if token.kind == "word"}
