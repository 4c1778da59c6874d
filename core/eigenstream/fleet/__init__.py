"""One PCA over the rows of many streams, and where each stream lies in it."""
