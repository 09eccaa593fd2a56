"""The results of the gate, for a terminal, a test runner and a pull request."""
