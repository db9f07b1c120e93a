# One Makefile for the whole project. Each folder lists its own files in its local.mk.

ACLOCAL_AMFLAGS = -I build-aux/m4 -I m4

openmpi_folders = -DPEERSCOPE_OMPI_SYSCONFDIR=\"$(OMPI_SYSCONFDIR)\" \
	-DPEERSCOPE_OMPI_PKGDATADIR=\"$(OMPI_PKGDATADIR)\"

AM_CPPFLAGS = -I$(srcdir) -I$(builddir) $(openmpi_folders)
AM_CFLAGS = $(WARNINGS)
AM_CXXFLAGS = $(WARNINGS)

# What loads into an application needs no C++ runtime. It is linked by the C compiler, as Open MPI
# would link it. Without optimisation, GCC 15 would add assertions that need one.
loadable_cxxflags = $(AM_CXXFLAGS) -O2 -fvisibility=hidden -fvisibility-inlines-hidden \
	-fno-exceptions -fno-rtti -fno-threadsafe-statics -D_GLIBCXX_NO_ASSERTIONS
link_as_c = $(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CCLD) $(CFLAGS) $(LDFLAGS) -o $@

common_sources =
component_sources =
unit_sources =
lint_cppflags = $(openmpi_folders)
copied_documentation = docs

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = README.md CHANGELOG.md \
	CONTRIBUTING.md dev debian-packages.txt pyproject.toml .clang-format .clang-tidy \
	m4/compare_headers.c m4/configure-openmpi
bin_SCRIPTS =
check_LTLIBRARIES =
check_PROGRAMS =
include_HEADERS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
pkglib_LTLIBRARIES =

include spec/local.mk
include common/local.mk
include ompi/local.mk
include pml_monitoring/local.mk
include coll_monitoring/local.mk
include osc_monitoring/local.mk
include test/unit/local.mk
include tools/agent/local.mk
include tools/collector/local.mk
include tools/profiler/local.mk
include tools/stacks/local.mk
include examples/local.mk
include packaging/local.mk

# The counter module and the components.

noinst_LTLIBRARIES += libcommon.la
if BUILD_COMPONENTS
noinst_LTLIBRARIES += libcomponents.la
pkglib_LTLIBRARIES += mca_hook_peerscope.la mca_hook_peerscope_check.la
endif

libcommon_la_SOURCES = $(common_sources)
libcommon_la_CXXFLAGS = $(loadable_cxxflags)
libcommon_la_LINK = $(link_as_c)

libcomponents_la_SOURCES = $(component_sources)
libcomponents_la_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS)
libcomponents_la_CXXFLAGS = $(loadable_cxxflags)
libcomponents_la_LINK = $(link_as_c)

# It names only the library that has the frameworks, and has no rpath: loaded into the wrong Open
# MPI, it must not bring in libraries of the right one. With `-z now`, a missing symbol stops it
# from loading instead of ending the job later.
mca_hook_peerscope_la_SOURCES =
mca_hook_peerscope_la_LIBADD = libcomponents.la libcommon.la $(MPI_LIBS)
mca_hook_peerscope_la_LDFLAGS = -module -avoid-version -Wl,-z,nodelete -Wl,-z,now \
	-Wl,--version-script=$(srcdir)/packaging/component.map
mca_hook_peerscope_la_LINK = $(link_as_c) -rpath $(pkglibdir) $(mca_hook_peerscope_la_LDFLAGS)

mca_hook_peerscope_check_la_SOURCES = ompi/load_check.cpp ompi/site_setting.cpp
mca_hook_peerscope_check_la_CPPFLAGS = $(libcomponents_la_CPPFLAGS)
mca_hook_peerscope_check_la_CXXFLAGS = $(loadable_cxxflags)
mca_hook_peerscope_check_la_LIBADD = libcommon.la
mca_hook_peerscope_check_la_LDFLAGS = -module -avoid-version -Wl,--gc-sections -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/packaging/component.map
mca_hook_peerscope_check_la_LINK = $(link_as_c) -rpath $(pkglibdir) \
	$(mca_hook_peerscope_check_la_LDFLAGS)

# Tests. The sanitizers need the counter module compiled again, which is quicker without inlining.

check_PROGRAMS += unit-plain unit-asan unit-tsan
unit_plain_SOURCES = $(unit_sources)
unit_plain_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
unit_plain_CXXFLAGS = $(AM_CXXFLAGS)
unit_plain_LDADD = libcommon.la $(GTEST_LIBS)

unit_asan_SOURCES = $(unit_sources) $(common_sources)
unit_asan_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
unit_asan_CXXFLAGS = $(AM_CXXFLAGS) -fno-inline -fsanitize=address,undefined -fno-sanitize-recover=all
unit_asan_LDADD = $(GTEST_LIBS)

unit_tsan_SOURCES = $(unit_sources) $(common_sources)
unit_tsan_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
unit_tsan_CXXFLAGS = $(AM_CXXFLAGS) -fno-inline -fsanitize=thread
unit_tsan_LDADD = $(GTEST_LIBS)

# Tests and benchmarks use an installed peerscope, as users do.
staged = $(abs_builddir)/staged

check-local: $(check_PROGRAMS)
	rm -rf "$(staged)"
	$(MAKE) $(AM_MAKEFLAGS) install DESTDIR="$(staged)" >/dev/null
	./with-installation "$(staged)$(prefix)" -m pytest -p scripts.pytest_count $(PYTEST_FLAGS)

clean-local:
	rm -rf "$(staged)"

distclean-local:
	rm -rf openmpi-headers
