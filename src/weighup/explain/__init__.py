"""Why a model says what it does: a case's reasons, and each column's effect."""
