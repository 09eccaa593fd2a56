"""Making a past version again, and running old and new code to prove what caused a fault.

The catalog only says what went into a version. Files are restored, and code is run, on the
caller's machine.
"""
