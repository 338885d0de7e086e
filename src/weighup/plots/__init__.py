"""Charts, as SVG to put inside a page."""
