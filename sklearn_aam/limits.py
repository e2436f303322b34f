"""The largest inputs that are accepted."""

MAX_LANDMARKS = 5_000
MAX_LEVELS = 1_000  # of an ordinal target
