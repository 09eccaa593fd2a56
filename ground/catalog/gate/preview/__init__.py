"""`preview`: what merging a working tree would do. Nothing here writes to the catalog."""
