"""From rows to scores and incidents."""
