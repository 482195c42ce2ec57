"""Keeps a heading such as `atomic<int>` whole among the results of a search."""

from html import escape

from docutils import nodes
from sphinx.application import Sphinx


def escape_headings(app: Sphinx, page: str, _: str, __: object, doctree: nodes.Node | None) -> None:
    """Sphinx's index holds them as text, but its search page takes them for HTML."""
    indexer = getattr(app.builder, "indexer", None)
    if doctree and indexer and (headings := indexer._all_titles.get(page)):
        headings[:] = [(escape(text, quote=False), anchor) for text, anchor in headings]


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", escape_headings)
