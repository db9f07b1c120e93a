# Installation and the tarball. Installed files find each other by relative paths, so that an
# installation can be moved.

pythonlibdir = $(pkglibdir)/python

relative = $(PYTHON) -S -c 'import os, sys; print(os.path.relpath(*sys.argv[1:]))'
fill_in = sed \
	-e 's|[@]PYTHON@|$(PYTHON)|' \
	-e 's|[@]VERSION@|$(VERSION)|' \
	-e 's|[@]OMPI_VERSION@|$(OMPI_VERSION)|' \
	-e 's|[@]OMPI_BINDIR@|$(OMPI_BINDIR)|' \
	-e 's|[@]OMPI_LIBDIR@|$(OMPI_LIBDIR)|' \
	-e 's|[@]OMPI_SYSCONFDIR@|$(OMPI_SYSCONFDIR)|' \
	-e 's|[@]OMPI_PKGDATADIR@|$(OMPI_PKGDATADIR)|' \
	-e 's|[@]IN_TREE@|$(IN_TREE)|' \
	-e 's|[@]NO_COMPONENTS@|$(NO_COMPONENTS)|' \
	-e 's|[@]NO_STACKS@|$(NO_STACKS)|' \
	-e "s|[@]python_from_bin@|$$($(relative) '$(pythonlibdir)' '$(bindir)')|" \
	-e "s|[@]lib_from_module@|$$($(relative) '$(libdir)' '$(moduledir)')|" \
	-e "s|[@]bin_from_lib@|$$($(relative) '$(bindir)' '$(libdir)')|" \
	-e "s|[@]man_from_lib@|$$($(relative) '$(mandir)' '$(libdir)')|" \
	-e "s|[@]include_from_lib@|$$($(relative) '$(includedir)' '$(libdir)')|"

commands = bin/peerscope bin/profile2mat bin/profile2mat.pl bin/aggregate_profile \
	bin/aggregate_profile.pl
bin_SCRIPTS += $(commands)
$(commands): packaging/command.in Makefile
	$(AM_V_GEN)$(MKDIR_P) bin && module=$$(basename $@ .pl | sed 's/^peerscope$$/cli.main/; t; s/^/compat.scripts./') && \
	$(fill_in) -e "s|[@]module@|$$module|" $(srcdir)/packaging/command.in >$@

installationdir = $(pkglibdir)
installation_DATA = installation.json
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = peerscope.pc
moduledir = $(datadir)/modulefiles/peerscope
module_DATA = $(VERSION)

installation.json peerscope.pc: packaging/installation.json.in packaging/peerscope.pc.in Makefile
	$(AM_V_GEN)$(fill_in) $(srcdir)/packaging/$@.in >$@
$(VERSION): packaging/modulefile.in Makefile
	$(AM_V_GEN)$(fill_in) $(srcdir)/packaging/modulefile.in >$@

man1_MANS = peerscope.1 profile2mat.1 aggregate_profile.1
$(man1_MANS): packaging/manpage.py packaging/peerscope.1.in tools/peerscope/launch/options.py \
		spec/options.txt $(srcdir)/tools/peerscope/cli/*.py \
		$(srcdir)/tools/peerscope/compat/scripts/*.py
	$(AM_V_GEN)PYTHONPATH=$(srcdir)/tools $(PYTHON) -B $(srcdir)/packaging/manpage.py \
		$$(basename $@ .1) $(VERSION) >$@.new && mv $@.new $@

CLEANFILES += $(commands) $(man1_MANS) installation.json peerscope.pc $(VERSION)

# Folders that need no compiler are copied whole, so a new file in them needs no entry here.
# In the source, the package's spec/ is a link.
copy_folders = $(SHELL) $(srcdir)/scripts/copy-folders

install-data-local:
	rm -rf "$(DESTDIR)$(pythonlibdir)"
	$(copy_folders) $(srcdir)/tools "$(DESTDIR)$(pythonlibdir)" peerscope
	rm -rf "$(DESTDIR)$(pythonlibdir)/peerscope/spec"
	$(copy_folders) $(srcdir) "$(DESTDIR)$(pythonlibdir)/peerscope" spec
	rm -rf "$(DESTDIR)$(pythonlibdir)/peerscope/spec/generated"
	$(PYTHON) -m compileall -q -d "$(pythonlibdir)" "$(DESTDIR)$(pythonlibdir)"
	$(copy_folders) $(srcdir) "$(DESTDIR)$(docdir)" $(copied_documentation)

# Nothing is linked against these modules, and their .la files would record the prefix.
install-exec-hook:
	rm -f "$(DESTDIR)$(pkglibdir)"/*.la "$(DESTDIR)$(libdir)"/libpeerscope*.la

uninstall-local:
	rm -rf "$(DESTDIR)$(pkglibdir)" "$(DESTDIR)$(docdir)"
	rm -f "$(DESTDIR)$(libdir)"/libpeerscope*.so*

# The tarball takes whole folders too, so a header needs no entry in a list of sources.
dist-hook:
	$(copy_folders) $(srcdir) $(distdir) .ci bench docs examples packaging scripts spec test tools \
		common ompi pml_monitoring coll_monitoring osc_monitoring
	rm -rf $(distdir)/spec/generated
