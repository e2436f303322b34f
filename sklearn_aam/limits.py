"""The largest inputs that are accepted."""

MAX_LANDMARKS = 5_000
