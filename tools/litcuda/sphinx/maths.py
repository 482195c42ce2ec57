"""Renders maths to MathML at build time, for `html_math_renderer = "mathml"`."""

import logging
from pathlib import Path
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx

DEBIAN_FONT = "/usr/share/texmf/fonts/opentype/public/tex-gyre-math/texgyrepagella-math.otf"
# Latin and Greek, upright and italic, with common operators, brackets and arrows.
CHARACTERS = (
    "20-7E,A0-B7,D7,2C6,391-3C9,2016,2026,2032,210E,2190-2194,2202-222B,2248,2260-226B,22C5,22EF,"
    "2308-230B,27E8-27E9,1D434-1D467,1D6FC-1D71B"
)


def _visit(translator: Any, node: nodes.Element) -> None:
    is_block = isinstance(node, nodes.math_block)
    markup = convert(node.astext(), display="block" if is_block else "inline")
    # As in TeX, a slash has no space around it.
    markup = markup.replace("<mo>&#x0002F;", '<mo lspace="0" rspace="0">&#x0002F;')
    if is_block:
        markup = translator.starttag(node, "div", CLASS="math") + markup + "</div>"
    translator.body.append(markup)
    raise nodes.SkipNode


def add_font(app: Sphinx, _page: str, _template: str, context: dict[str, Any], _: object) -> None:
    """Browsers lay MathML out by a font's tables, and many systems have no such font."""
    font, served = app.confdir / app.config.litcuda_math_font, app.outdir / "_static" / "maths.woff"
    if "<math" in context.get("body", "") and font.is_file():
        app.add_css_file("maths.css")
        if not served.exists():
            _write_subset(font, served)


def _write_subset(font: Path, served: Path) -> None:
    from fontTools import subset  # slow to import, and a rebuild does not need it

    logging.getLogger("fontTools").setLevel(logging.ERROR)  # or it lists each table that it drops
    options = subset.Options(flavor="woff", hinting=False, name_IDs=["*"])  # with the licence
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=subset.parse_unicodes(CHARACTERS))
    with subset.load_font(font, options) as face:
        subsetter.subset(face)
        served.parent.mkdir(exist_ok=True)
        subset.save_font(face, served, options)


def setup(app: Sphinx) -> None:
    app.add_config_value("litcuda_math_font", DEBIAN_FONT, "html", str)
    app.add_html_math_renderer("mathml", (_visit, None), (_visit, None))
    app.connect("html-page-context", add_font)
