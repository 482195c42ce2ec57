"""The steps that lead to each program, as Ninja has them once CMake has evaluated everything."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.machine.toolkit import find_program

LABEL = re.compile(r'^"(\w+)" \[label="(.*)"(, shape=ellipse)?\]$', re.MULTILINE)
ARROW = re.compile(r'^"(\w+)" -> "(\w+)"(?: \[(?:label=" (.*)"|(.*))\])?$', re.MULTILINE)


@dataclass(eq=False)
class Step:
    rule: str
    outputs: list[str] = field(default_factory=list)
    """As Ninja names them; the other paths are absolute."""
    inputs: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    """What must only be built first."""
    command: str = ""
    output: str = ""

    @property
    def compiles(self) -> bool:
        return "_COMPILER__" in self.rule

    @property
    def generates(self) -> bool:
        return self.rule == "CUSTOM_COMMAND"

    @property
    def links(self) -> bool:
        return "_LINKER__" in self.rule

    @property
    def leaves_receipt(self) -> bool:
        """`ar` does not."""
        return (self.compiles or self.links) and " -o " in self.command

    @cached_property
    def words(self) -> list[str]:
        """Of a compile, whose command is a single one."""
        return shlex.split(self.command)


class Graph:
    def __init__(self, folder: Path, targets: Sequence[str]) -> None:
        self.folder = folder
        self._makers: dict[str, Step] = {}
        self._closures: dict[str, list[Step]] = {}
        if not targets:
            return
        commands = json.loads(self._ask("compdb", "-x"))
        command_of = {entry["output"]: entry["command"] for entry in commands}
        for step in self._parse(self._ask("graph", *targets)):
            step.output = self.path(step.outputs[0])
            step.command = command_of.get(step.outputs[0], "")
            self._makers |= dict.fromkeys(map(self.path, step.outputs), step)

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.folder, name))

    def maker(self, path: str) -> Step | None:
        """The links to a versioned library are not all in the graph, but the library is."""
        known = self._makers.get(path := self.path(path))
        return known or (self._makers.get(os.path.realpath(path)) if ".so" in path else None)

    def steps_for(self, target: str) -> list[Step]:
        """All that must run for it, in an order that stays the same."""
        if target not in self._closures:
            found: set[Step] = set()
            pending = [target] if target else []
            while pending:
                if (step := self.maker(pending.pop())) and step not in found:
                    found.add(step)
                    pending += [*step.inputs, *step.after]
            real = (step for step in found if step.rule != "phony")
            self._closures[target] = sorted(real, key=lambda step: step.output)
        return self._closures[target]

    def make_due(self, steps: Iterable[Step]) -> None:
        """Has Ninja run these again. It deletes nothing, since some write among the sources."""
        outputs = [name for step in steps for name in step.outputs]
        if outputs := [name for name in outputs if os.path.exists(self.path(name))]:
            for name in outputs:
                os.utime(self.path(name), (1, 1))
            self._ask("restat", *outputs)

    def _ask(self, tool: str, *arguments: str) -> str:
        command = [find_program("ninja"), "-t", tool, *arguments]
        answer = subprocess.run(command, cwd=self.folder, capture_output=True, check=False)
        if answer.returncode:
            raise LitCudaError(os.fsdecode(answer.stderr).strip())
        return os.fsdecode(answer.stdout)

    def _parse(self, drawing: str) -> list[Step]:
        """Graphviz's format. A step with one input and one output is drawn as a labelled arrow."""
        labels = LABEL.findall(drawing)
        files = {node: label for node, label, is_step in labels if not is_step}
        steps = {node: Step(label) for node, label, is_step in labels if is_step}
        for tail, head, rule, style in ARROW.findall(drawing):
            if tail not in files:
                # Only the outputs that something needs are labelled.
                steps[tail].outputs += [files[head]] if head in files else []
            elif head not in files:
                needs = steps[head].after if "dotted" in style else steps[head].inputs
                needs.append(self.path(files[tail]))
            else:
                steps[head] = Step(rule, [files[head]], [self.path(files[tail])])
        return [step for step in steps.values() if step.inputs or step.after or step.generates]
