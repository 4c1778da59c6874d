"""One module per command, each with a `command` object.

A module imports what is heavy inside its function, so that `--help` stays quick.
"""
