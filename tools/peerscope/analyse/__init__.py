"""Pure functions of the model. They never read a run or print."""
