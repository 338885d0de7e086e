"""The main job: from a table and its costs to an advisor."""
