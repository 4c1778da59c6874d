"""From bytes and files to batches and saved states, and back."""
