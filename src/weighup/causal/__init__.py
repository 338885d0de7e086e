"""The effects of an action: who got which, what each does for whom, and a belief for each."""
