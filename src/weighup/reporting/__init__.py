"""Pages, drawn from finished results."""
