"""Starts monitored jobs. Only the standard library may be used here: compute nodes lack NumPy."""
