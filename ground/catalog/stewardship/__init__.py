"""What people add to the catalog: descriptions, the glossary, labels, aliases and usage."""
