"""The `interactive-chart` directive: a line chart that Chart.js redraws in the browser."""

from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx

from litcuda.base.errors import LitCudaError
from litcuda.base.text import printable
from litcuda.sphinx.directives.base import logger
from litcuda.sphinx.directives.charts import GREY, chart_svg, colours_of
from litcuda.sphinx.directives.figures import Chart, figure
from litcuda.sphinx.directives.player import add_script_where_used, enhanced
from litcuda.sphinx.evidence import Evidence
from litcuda.sphinx.widgets import html

DEBIAN_LIBRARY = "/usr/share/javascript/chart.js/chart.min.js"


class InteractiveChart(Chart):
    def show(self, evidence: Evidence, name: str) -> list[nodes.Node]:
        marks = self.available(evidence)[name]
        if marks[0]["kind"] != "point":
            raise LitCudaError(f"`{name}` is not a line chart; use the `chart` directive")
        library = Path(self.env.app.confdir, self.config.litcuda_chart_library)
        if not library.is_file():
            logger.info("%s is missing, so the chart `%s` is not interactive", library, name)
            self.env.note_reread()
            return super().show(evidence, name)
        lines = [
            {
                "label": printable(label),
                "colour": colour,
                "dashed": colour == GREY,
                "points": [[mark["x"], mark["y"]] for mark in marks if mark["label"] == label],
            }
            for label, colour in colours_of(marks, self.options).items()
        ]
        settings = {key: self.options.get(key, "") for key in ("x", "y", "log")} | {"lines": lines}
        still = html(chart_svg(marks, self.options, str(self.env.new_serialno("litcuda"))))
        return figure(self, *enhanced(self.env, "interactive-chart", settings, library, still))


def setup(app: Sphinx) -> None:
    app.add_config_value("litcuda_chart_library", DEBIAN_LIBRARY, "env", str)
    app.add_directive("interactive-chart", InteractiveChart)
    add_script_where_used(app, "interactive-chart")
