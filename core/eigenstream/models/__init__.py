"""Reducers that learn from batches, as scikit-learn estimators."""
