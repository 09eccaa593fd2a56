"""What every feature builds on: operations, transactions, names, records and the change log."""
