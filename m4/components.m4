# PEERSCOPE_COMPONENTS
# Decides whether the components are built. If there will be none, NO_COMPONENTS is the sentence
# with which configure, doctor and the reports say how to get them.
AC_DEFUN([PEERSCOPE_COMPONENTS], [
AC_ARG_WITH([openmpi-source], [AS_HELP_STRING([--with-openmpi-source=PATH],
    [the release tarball of that Open MPI, or its source tree or build folder. Counting traffic
     needs it where Open MPI's internal headers are not installed])])
AC_ARG_ENABLE([components], [AS_HELP_STRING([--disable-components],
    [build only the profiler and the commands, which do not count traffic])])
AS_CASE([$with_openmpi_source], [no], [with_openmpi_source=])

peerscope_tarball=openmpi-$OMPI_VERSION.tar.bz2
peerscope_installed=PEERSCOPE_INFO([path:pkgincludedir])
test -f "$peerscope_installed/ompi_config.h" || peerscope_installed=
OMPI_CPPFLAGS=$MPI_CPPFLAGS
NO_COMPONENTS=

AS_IF([test "$enable_components" != no],
    [AS_CASE([$peerscope_openmpi_options], [*--enable-mca-direct*pml-*], [PEERSCOPE_REFUSE_DIRECT])])
AS_IF([test $IN_TREE = true], [],
    [test "$enable_components" = no],
    [NO_COMPONENTS="To count traffic, build peerscope again without --disable-components."],
    [AS_ECHO(["$peerscope_info"]) | grep '^option:dlopen:no' >/dev/null],
    [NO_COMPONENTS="This Open MPI loads no plugins. To count traffic, build peerscope into its source tree with ompi/install-into-tree."],
    [test -n "$with_openmpi_source" || _PEERSCOPE_HAS_ALL_HEADERS],
    [PEERSCOPE_OPENMPI_HEADERS],
    [NO_COMPONENTS="To count traffic, download $peerscope_tarball from open-mpi.org and build peerscope again with ./configure --with-openmpi-source=$peerscope_tarball."])
AS_IF([test "$enable_components" = yes && test -n "$NO_COMPONENTS"],
    [AC_MSG_ERROR([the components cannot be built. $NO_COMPONENTS])])

AM_CONDITIONAL([BUILD_COMPONENTS], [test $IN_TREE = false && test -z "$NO_COMPONENTS"])
AC_SUBST([OMPI_CPPFLAGS])
AC_SUBST([NO_COMPONENTS])
])

# Even --with-devel-headers, 5.0 leaves out those for threads, unless a packager adds them.
AC_DEFUN([_PEERSCOPE_HAS_ALL_HEADERS], [{ test -n "$peerscope_installed" &&
    { test -d "$peerscope_installed/opal/threads" ||
        test -f "$peerscope_installed/opal/mca/threads/pthreads/threads_pthreads_mutex.h"; }; }])

AC_DEFUN([PEERSCOPE_REFUSE_DIRECT],
    [AC_MSG_ERROR([this Open MPI is configured with --enable-mca-direct, which leaves no calls of its PML to count. Use an Open MPI without that option, or give peerscope --disable-components for times, the critical path and the trace alone.])])

# PEERSCOPE_SUMMARY
AC_DEFUN([PEERSCOPE_SUMMARY], [
AS_IF([test -z "$NO_COMPONENTS$NO_STACKS"],
    [AC_MSG_NOTICE([peerscope will be built whole, for Open MPI $OMPI_VERSION in $OMPI_BINDIR.])],
    [test -z "$NO_COMPONENTS"],
    [AC_MSG_NOTICE([peerscope will be built for Open MPI $OMPI_VERSION in $OMPI_BINDIR.])],
    [AC_MSG_WARN([peerscope will be built without its components, for Open MPI $OMPI_VERSION in $OMPI_BINDIR.
It will measure times, the critical path and the trace. The components would add the traffic between
ranks: matrices, heat maps, placement, and the counts of jobs that hang or are killed.
$NO_COMPONENTS])])
AS_IF([test -n "$NO_STACKS"], [AC_MSG_WARN([$NO_STACKS])])
])
