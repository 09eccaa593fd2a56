"""Lineage in the catalog: edges, linking scripts and runs to datasets, and label propagation."""
