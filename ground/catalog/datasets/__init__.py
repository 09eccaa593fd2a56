"""Reading datasets and scripts, and recording one new version."""
