"""Compiles, runs and reads real MPI jobs for the tests. The fixtures are in conftest.py."""
