"""Groups learn behind the scoring, from the rows that their members keep, so a turn costs the same with or without."""
