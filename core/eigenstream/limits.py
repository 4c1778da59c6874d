"""The stated limits on input."""

MAX_BODY_BYTES = 32 * 2**20  # also after decompression
MAX_ROWS = 100_000  # in one batch
MAX_CELLS = 4_000_000  # rows times features, in one batch
MAX_FEATURES = 10_000  # in one stream
MAX_FEATURE_NAME = 512  # characters
MAX_STREAM_NAME = 200  # characters
