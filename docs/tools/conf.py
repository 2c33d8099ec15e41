"""Sphinx's settings. None of them uses the network, either to build the site or to show it."""

from town_envs import __version__

project = "Town Envs"
html_title = f"{project} {__version__}"

extensions = ["myst_parser"]
myst_heading_anchors = 4  # Headings get the anchors that they have on GitHub.
smartquotes = False  # It would turn the two hyphens of a flag into a dash.

html_theme = "furo"
html_copy_source = False
html_show_copyright = False
html_use_index = False
html_static_path = ["static"]
html_css_files = ["site.css"]
