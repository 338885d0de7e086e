"""How good predictions and decisions are, and how sure that is."""
