"""The `eigenstream` command."""
