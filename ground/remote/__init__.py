"""The REST protocol: the schemas and wire format that both ends share, and the client."""
