"""Each fact once: routines, options and stored formats, as tables with a reader each.

This folder is also the package `peerscope.spec`, through a link. It needs only the standard
library, since the build and `peerscope run` use it.
"""
