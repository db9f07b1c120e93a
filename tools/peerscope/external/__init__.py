"""Other projects' programs and libraries, which may be missing: Scotch and OTF2."""
