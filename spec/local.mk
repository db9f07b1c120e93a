# The C++ form of the tables.

spec_headers = spec/generated/options.h spec/generated/patterns.h spec/generated/stored.h

spec/generated/stamp: $(srcdir)/spec/*.txt $(srcdir)/spec/*.py
	$(AM_V_GEN)PYTHONPATH=$(srcdir) $(PYTHON) -B -m spec.generate headers $(@D) && touch $@

$(spec_headers): spec/generated/stamp
	@test -f $@

BUILT_SOURCES += $(spec_headers)
CLEANFILES += $(spec_headers) spec/generated/stamp
