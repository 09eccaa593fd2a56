"""Tables that join with, extend or clean one another."""
