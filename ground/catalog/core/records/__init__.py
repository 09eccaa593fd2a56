"""Every type of record that the store keeps beside the graph, and who may see it.

The name of a space and the fields of its type are part of the stored format.
"""
