"""Tries cures on a job, by running it. docs/tune.md has the method."""
