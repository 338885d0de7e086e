"""weighup beside its peers. Each other module here is a topic: see `python -m benchmarks
--help`."""
