"""Site mode: the spool's upkeep, and its index."""
