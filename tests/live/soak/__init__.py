"""The queue, the history and the autoscaler under mixed jobs and random kills. `scripts/soak` runs it."""
