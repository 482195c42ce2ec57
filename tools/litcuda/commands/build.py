"""`litcuda build`: checks every example, and then writes the site."""

import sys
from collections.abc import Sequence
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.build.cmake_tree import BuildTree
from litcuda.build.examples import Examples, until_settled
from litcuda.build.verdict import check_examples
from litcuda.machine.gpu import find_gpu
from litcuda.machine.toolkit import find_toolkit


def build_site(
    project: Path,
    device: str = "auto",
    launcher: str = "",
    strict: bool = False,
    allow_unverified: bool = False,
    variables: Sequence[str] = (),
) -> Path:
    site = project.resolve() / "build" / "site"
    settings = {
        "LITCUDA_DEVICE": device,
        "LITCUDA_LAUNCHER": launcher,
        "LITCUDA_STRICT": strict,
        "LITCUDA_ALLOW_UNVERIFIED": allow_unverified,
        "LITCUDA_SITE": site,
    }
    toolkit = find_toolkit(find_gpu(device, launcher))
    tree = BuildTree.of_project(project, "cmake", toolkit, settings, variables)

    def check_and_publish(examples: Examples) -> None:
        docs = _docs_target(tree)
        if (failures := check_examples(examples)) or not tree.build([docs]):
            examples.require_unchanged()
            kept = "; the last good site is unchanged" if (site / "results.json").exists() else ""
            raise LitCudaError("\n\n".join([f"the build failed{kept}", *failures]))

    until_settled(tree, check_and_publish)
    print(f"litcuda: the site is {site / 'index.html'}", file=sys.stderr)
    return site


def _docs_target(tree: BuildTree) -> str:
    name = tree.work / "docs.target"
    if not name.exists():
        raise LitCudaError(f"{tree.project}/CMakeLists.txt never calls litcuda_add_docs()")
    return name.read_text(encoding="utf-8").strip()
