component_sources +=
