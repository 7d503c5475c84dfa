"""Sphinx's settings for the manual, whose pages are plain Markdown. `make docs` builds it."""

import re

from sphinx.application import Sphinx

project = "bioensemble"
extensions = ["myst_parser"]
myst_heading_anchors = 4
highlight_language = "none"
smartquotes = False  # They would turn --option into a dash.

html_theme = "furo"
html_title = project
html_show_copyright = html_copy_source = html_use_index = False


def setup(app: Sphinx) -> None:
    app.connect("source-read", _add_navigation)


def _add_navigation(_: Sphinx, page: str, source: list[str]) -> None:
    """Make the sidebar from the index's tables, so that the index reads well as a plain file."""
    if page != "index":
        return
    for section in source[0].split("\n## ")[1:]:
        links = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", section, re.MULTILINE)
        entries = "".join(f"{title} <{target}>\n" for title, target in links)
        caption = section.splitlines()[0]
        source[0] += f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n\n{entries}```\n"
