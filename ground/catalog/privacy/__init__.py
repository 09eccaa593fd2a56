"""Recognising personal data and secrets, and masking them before they are stored or shown."""
