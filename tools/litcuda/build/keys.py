"""May this machine reuse a result, or an object file? It goes by what the tools really used."""

import functools
import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import NamedTuple

from litcuda.base.contents import Contents, digest_of
from litcuda.build.graph import Graph, Step
from litcuda.build.plan import Planned
from litcuda.build.receipts import Receipt, Receipts, version_of
from litcuda.machine.usage import run_environment, tool_environment


class Key(NamedTuple):
    digest: str
    files: frozenset[str]


class Keys:
    """One look at the receipts. Take another after any step has run."""

    def __init__(self, graph: Graph, receipts: Receipts, contents: Contents) -> None:
        self.graph, self.receipts, self.contents = graph, receipts, contents
        self.receipt = functools.cache(lambda step: receipts.load(step.output))
        self._version = functools.cache(version_of)
        self._is_built = functools.cache(self._is_made_by_a_tool)
        self._of_step = functools.cache(self._key_of_step)

    def steps(self, planned: Planned) -> list[Step]:
        if planned.job.run.fails_to_compile:  # it is never linked
            return self.graph.steps_for(self.compile_step(planned).output)
        return self.graph.steps_for(planned.program)

    def compile_step(self, planned: Planned) -> Step:
        folder = f"/{planned.program}.dir/"
        steps = self.graph.steps_for(planned.program)
        return next(s for s in steps if s.compiles and folder in s.output and ".cu.o" in s.output)

    def of(self, planned: Planned) -> Key | None:
        """None if some step has not said what it used.

        The job's fingerprint stands for the lesson, so its comments count only where they move
        line numbers that the run quotes.
        """
        job = planned.job
        by_tokens = "" if job.quotes_lines() else job.source
        keys = [
            self._of_step(step, by_tokens if by_tokens in step.inputs else "")
            for step in (self.steps(planned) if planned.is_compiled else [])
        ]
        if job.where != "record" and not job.loaded.exists():
            return None
        loaded = json.loads(job.loaded.read_bytes()) if job.where != "record" else []
        # Cargo has just brought a Rust companion up to date, so its program stands for the rest.
        built = job.command if planned.uses_cargo else []
        read = [*loaded, *planned.other_files, *built]
        keys.append(self._key([asdict(job), run_environment()], read))
        if len(known := [key for key in keys if key]) < len(keys):
            return None
        files = frozenset(planned.scanned).union(*(key.files for key in known))
        return Key(digest_of([key.digest for key in known]), files)

    def is_current(self, step: Step) -> bool:
        """Whether it last ran on the very files, and in the environment, that it would get now."""
        receipt = self.receipt(step)
        return bool(receipt and receipt.holds(self._rivals(receipt), self._version))

    def expected_receipt(self, step: Step) -> Receipt:
        """For a step that says nothing of its own, Ninja's inputs are all that is known."""
        sources = [path for path in step.inputs if not self.graph.maker(path)]
        return Receipt([], sources, [], []).settled()

    def _rivals(self, receipt: Receipt) -> list[str]:
        return self.receipts.rivals(receipt.files, receipt.folders)

    def _key_of_step(self, step: Step, left_out: str) -> Key | None:
        if not step.leaves_receipt:
            return self._key([step.command], step.inputs)
        # Ninja does not tell what it will put in nvcc's response file.
        if not (receipt := self.receipt(step)) or f"{step.outputs[0]}.rsp" in step.command:
            return None
        files = dict.fromkeys([*receipt.files, *receipt.named, *step.inputs])
        files.pop(left_out, None)
        return self._key([step.command, tool_environment(), self._rivals(receipt)], files)

    def _key(self, facts: list[object], paths: Iterable[str]) -> Key:
        contents = {path: self.contents[path] for path in paths if not self._is_built(path)}
        return Key(digest_of(facts, contents), frozenset(contents))

    def _is_made_by_a_tool(self, path: str) -> bool:
        """Such a file counts by what it was made from: nvcc never writes the same bytes twice."""
        step = self.graph.maker(path)
        return bool(step and not step.generates)
