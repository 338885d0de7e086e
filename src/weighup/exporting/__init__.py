"""A model and its policy as SQL or as an ONNX graph: `weighup export`."""
