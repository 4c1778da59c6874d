"""Breaks real processes under load, and compares the outcome with that of a Detector left in peace."""
