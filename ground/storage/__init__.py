"""The storage interfaces (graph, index and queue) and their back ends, free of any feature."""
