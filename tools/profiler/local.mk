# The profiler shim.
