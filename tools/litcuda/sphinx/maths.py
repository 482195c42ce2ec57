"""Renders maths to MathML at build time, for `html_math_renderer = "mathml"`."""

from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx


def _visit(translator: Any, node: nodes.Element) -> None:
    if isinstance(node, nodes.math_block):
        markup = convert(node.astext(), display="block")
        translator.body.append(translator.starttag(node, "div", CLASS="math") + markup + "</div>")
    else:
        translator.body.append(convert(node.astext()))
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_visit, None), (_visit, None))
