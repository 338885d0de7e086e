"""A model as an HTTP service: `weighup serve`."""
