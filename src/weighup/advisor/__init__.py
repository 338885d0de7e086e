"""The main job: from a table and its costs to an advisor, and from an advisor to decisions."""
