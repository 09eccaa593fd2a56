"""Data contracts in the Open Data Contract Standard: reading, checking and drafting them."""
