# PEERSCOPE_OPENMPI_HEADERS
# Finds Open MPI's internal headers, proves that they describe its libmpi, and sets OMPI_CPPFLAGS.
AC_DEFUN([PEERSCOPE_OPENMPI_HEADERS], [
AC_REQUIRE([PEERSCOPE_OPENMPI])
AC_ARG_WITH([openmpi-source], [AS_HELP_STRING([--with-openmpi-source=DIR],
    [where internal headers are missing: that Open MPI's source tree, or its build folder])])

OMPI_CPPFLAGS=$MPI_CPPFLAGS
peerscope_installed=_PEERSCOPE_INFO([path:pkgincludedir])
AS_IF([test -f "$peerscope_installed/ompi_config.h"],
    [PEERSCOPE_ADD_INCLUDE([OMPI_CPPFLAGS], [$peerscope_installed])],
    [peerscope_installed=])

peerscope_how="Unpack the source of Open MPI $OMPI_VERSION and run its ./configure (no make is needed)
with the options of the installation, less those that name folders which you lack:
 "_PEERSCOPE_INFO([config:cli])"
Then name that folder here with --with-openmpi-source=DIR."

AS_IF([test -n "$with_openmpi_source"], [_PEERSCOPE_OPENMPI_SOURCE],
    [test -z "$peerscope_installed" && test $IN_TREE = false],
    [AC_MSG_ERROR([the Open MPI in $OMPI_BINDIR has no internal headers.
$peerscope_how])])

# Open MPI 5.0's headers include PMIx's, which Debian keeps in a folder of their own.
for peerscope_flag in `pkg-config --cflags-only-I pmix 2>/dev/null`; do
    OMPI_CPPFLAGS="$OMPI_CPPFLAGS -idirafter ${peerscope_flag@%:@-I}"
done

# Built by GCC, 5.0 names a type that older clangs lack. Nothing that peerscope reads has that type.
AS_CASE([$OMPI_VERSION], [5.*], [
    for peerscope_compiler in "$CC -x c" "$CXX -x c++"; do
        echo '_Float16 half;' | $peerscope_compiler -fsyntax-only - 2>&AS_MESSAGE_LOG_FD ||
            peerscope_half=-D_Float16=short
    done
    OMPI_CPPFLAGS="$OMPI_CPPFLAGS $peerscope_half"])

AS_IF([test $IN_TREE = false], [_PEERSCOPE_OPENMPI_MATCH])
AC_SUBST([OMPI_CPPFLAGS])
])

AC_DEFUN([_PEERSCOPE_OPENMPI_SOURCE], [
peerscope_build=`cd "$with_openmpi_source" 2>/dev/null && pwd` ||
    AC_MSG_ERROR([--with-openmpi-source: $with_openmpi_source is not a folder.])
peerscope_source=$peerscope_build
AS_IF([test ! -f "$peerscope_build/VERSION" && test -f "$peerscope_build/Makefile"],
    [peerscope_source=`sed -n 's/^abs_top_srcdir = //p' "$peerscope_build/Makefile"`])
AS_IF([test ! -f "$peerscope_source/ompi/mca/pml/pml.h"],
    [AC_MSG_ERROR([$with_openmpi_source is neither Open MPI's source tree nor a build folder of it.])])

peerscope_version=`sed -n -e 's/^major=//p' -e 's/^minor=//p' -e 's/^release=//p' \
    "$peerscope_source/VERSION" | paste -s -d . -`
AS_CASE([$OMPI_VERSION], ["$peerscope_version"|"$peerscope_version"[[a-z]]*], [],
    [AC_MSG_ERROR([$with_openmpi_source holds Open MPI $peerscope_version, but $MPICC is Open MPI $OMPI_VERSION.])])
AS_IF([test -z "$peerscope_installed" && test ! -f "$peerscope_build/opal/include/opal_config.h"],
    [AC_MSG_ERROR([$with_openmpi_source is not configured, so some headers do not exist yet.
$peerscope_how])])

for peerscope_dir in "$peerscope_build" "$peerscope_source"; do
    for peerscope_part in . opal/include orte/include ompi/include; do
        PEERSCOPE_ADD_INCLUDE([OMPI_CPPFLAGS], [$peerscope_dir/$peerscope_part])
    done
done
# Where that build found hwloc, libevent and PMIx.
for peerscope_flag in `sed -n 's/^CPPFLAGS = //p' "$peerscope_build/Makefile" 2>/dev/null |
        sed -e "s|.(top_srcdir)|$peerscope_source|g" -e "s|.(top_builddir)|$peerscope_build|g"`; do
    AS_CASE([$peerscope_flag], [-I/*], [PEERSCOPE_ADD_INCLUDE([OMPI_CPPFLAGS], [${peerscope_flag@%:@-I}])])
done
])

# Options such as --enable-debug change Open MPI's structures. Its classes know their own sizes, so
# a program can hold the headers against the library.
AC_DEFUN([_PEERSCOPE_OPENMPI_MATCH], [
AC_LANG_PUSH([C])
peerscope_cppflags=$CPPFLAGS
peerscope_libs=$LIBS
CPPFLAGS="$CPPFLAGS $OMPI_CPPFLAGS"
LIBS="$MPI_LIBS -Wl,-rpath,$OMPI_LIBDIR -Wl,--allow-shlib-undefined $LIBS"

AC_MSG_CHECKING([whether Open MPI's internal headers are complete])
AC_LINK_IFELSE([AC_LANG_SOURCE([[#include "$srcdir/m4/compare_headers.c"]])],
    [AC_MSG_RESULT([yes])
     peerscope_difference=`LD_LIBRARY_PATH="$OMPI_LIBDIR:$LD_LIBRARY_PATH" ./conftest 2>&1` ||
        AC_MSG_ERROR([these headers do not describe $OMPI_LIBDIR/libmpi.so:
$peerscope_difference
$peerscope_how])],
    [AC_MSG_RESULT([no])
     peerscope_difference=`grep -e error -e undefined conftest.err | head -n 3`
     AC_MSG_ERROR([Open MPI's internal headers do not compile:
$peerscope_difference
If one of Open MPI's own is missing, as in every installation of 5.0, unpack the source of Open MPI
$OMPI_VERSION and name it with --with-openmpi-source=DIR. If one of hwloc, libevent or PMIx is missing,
name its folder with CPPFLAGS=-I...])])

CPPFLAGS=$peerscope_cppflags
LIBS=$peerscope_libs
AC_LANG_POP([C])
])
