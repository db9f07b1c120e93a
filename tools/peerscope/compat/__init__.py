"""The formats of Open MPI's built-in monitoring: .prof and .mat files."""
