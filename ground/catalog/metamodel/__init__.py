"""The operations that read and write any item or version of the graph, now or in the past."""
