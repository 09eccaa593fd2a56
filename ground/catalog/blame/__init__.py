"""Root cause and impact analysis. It reads only the catalog, since files get overwritten."""
