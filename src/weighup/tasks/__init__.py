"""The work of the commands beside the main job, one each."""
