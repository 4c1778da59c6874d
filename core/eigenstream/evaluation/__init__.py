"""Judging the detector on recorded rows: measures, backtests and their reports."""
