"""Running a catalog: health, verify, export, import and purge."""
