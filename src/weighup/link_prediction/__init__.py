"""Link prediction: from the known ties of a graph to the chances of the unknown ones."""
