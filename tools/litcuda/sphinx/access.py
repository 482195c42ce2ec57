"""Mends the markup of Sphinx and its theme for keyboards and screen readers."""

import re
from typing import Any

from sphinx.application import Sphinx

# Whether one of these scrolls depends on the reader's window and fonts, so all can take the focus.
MAY_SCROLL = re.compile(r'<(?:pre\b|div(?= class="(?:table-wrapper|math)\b))')


def mend(app: Sphinx, _page: str, _template: str, context: dict[str, Any], _: object) -> None:
    for key in context.keys() & {"furo_navigation_tree", "body"}:
        markup = MAY_SCROLL.sub(r'\g<0> tabindex="0"', context[key])
        # Sphinx marks toctree captions as headings of no level.
        context[key] = markup.replace('" role="heading">', '" role="heading" aria-level="2">')


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", mend, priority=900)  # after the theme's
