"""Waiting for something that a job in the background will do."""

import time

import pytest


def eventually(condition, what, patience=90, pause=0.02):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited in vain for {what}")
        time.sleep(pause)
    return result
