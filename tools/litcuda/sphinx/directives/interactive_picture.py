"""The `interactive-picture` directive: a still that the project's own scripts bring to life."""

from html import escape
from pathlib import Path, PurePosixPath
from typing import ClassVar

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.util.typing import OptionSpec

from litcuda.base.errors import LitCudaError
from litcuda.sphinx.directives.figures import Picture, figure, frames_of
from litcuda.sphinx.evidence import Evidence
from litcuda.sphinx.widgets import html


class InteractivePicture(Picture):
    option_spec: ClassVar[OptionSpec] = {
        **Picture.option_spec,
        "files": directives.unchanged_required,
    }

    def show(self, evidence: Evidence, name: str) -> list[nodes.Node]:
        files = [file.strip() for file in self.required("files").split(";")]
        for file in files:
            self.env.note_dependency(str(self._static_file(file)))
        still = self.still(frames_of(evidence, name)[0])
        return figure(
            self,
            html(f'<div class="litcuda-interactive-picture" data-picture="{escape(name)}">'),
            nodes.container("", still, classes=["litcuda-stage"], litcuda_files=files),
            html("</div>"),
        )

    def _static_file(self, file: str) -> Path:
        name = PurePosixPath(file)
        if name.suffix not in (".js", ".css"):
            raise LitCudaError(f"`{file}` in :files: is neither a .js nor a .css file")
        if not name.is_absolute() and ".." not in name.parts:
            for folder in self.config.html_static_path:
                if (path := Path(self.env.app.confdir, folder, name)).is_file():
                    return path
        self.env.note_reread()
        raise LitCudaError(f"`{file}` in :files: is in no folder of html_static_path")


def add_files(
    app: Sphinx, _page: str, _template: str, _context: object, doctree: nodes.document | None
) -> None:
    for stage in doctree.findall(nodes.container) if doctree else ():
        if files := stage.get("litcuda_files"):
            for file in ["player.css", *files]:
                if file.endswith(".js"):
                    app.add_js_file(file, loading_method="defer")
                else:
                    app.add_css_file(file)


def setup(app: Sphinx) -> None:
    app.add_directive("interactive-picture", InteractivePicture)
    app.connect("html-page-context", add_files)
