def large_faults():
    return []
