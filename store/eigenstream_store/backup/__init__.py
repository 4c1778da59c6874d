"""Backups of all that is stored, in a format of our own that any Redis version can take back."""
