"""Users, tokens, sign-in, access rules, and the filtered store that enforces those rules."""
