# PEERSCOPE_OPENMPI_HEADERS
# Finds or makes Open MPI's internal headers, proves that they describe its libmpi, and adds them to
# OMPI_CPPFLAGS.
AC_DEFUN([PEERSCOPE_OPENMPI_HEADERS], [
AS_IF([test -n "$peerscope_installed"],
    [PEERSCOPE_ADD_INCLUDE([OMPI_CPPFLAGS], [$peerscope_installed])])
AS_IF([test -n "$with_openmpi_source"], [_PEERSCOPE_OPENMPI_SOURCE])

# Open MPI 5.0's headers include PMIx's, which Debian keeps in a folder of their own.
for peerscope_flag in `pkg-config --cflags-only-I pmix 2>/dev/null`; do
    OMPI_CPPFLAGS="$OMPI_CPPFLAGS -idirafter ${peerscope_flag@%:@-I}"
done

# Built by GCC, 5.0 names a type that older clangs lack. Nothing that peerscope reads has that type.
AS_CASE([$OMPI_VERSION], [5.*|6.*], [
    for peerscope_compiler in "$CC -x c" "$CXX -x c++"; do
        echo '_Float16 half;' | $peerscope_compiler -fsyntax-only - 2>&AS_MESSAGE_LOG_FD ||
            peerscope_half=-D_Float16=short
    done
    OMPI_CPPFLAGS="$OMPI_CPPFLAGS $peerscope_half"])

_PEERSCOPE_OPENMPI_MATCH
])

# _PEERSCOPE_CHECK_VERSION(COMMAND THAT PRINTS THE FILE VERSION)
AC_DEFUN([_PEERSCOPE_CHECK_VERSION], [
peerscope_version=`$1 2>&AS_MESSAGE_LOG_FD |
    sed -n -e 's/^major=//p' -e 's/^minor=//p' -e 's/^release=//p' | paste -s -d . -`
AS_CASE([$OMPI_VERSION],
    ["${peerscope_version:-none}"|"$peerscope_version"[[a-z]]*], [],
    [AS_IF([test -z "$peerscope_version"],
        [AC_MSG_ERROR([$with_openmpi_source is not the source of Open MPI: $2. Give --with-openmpi-source the release tarball, $peerscope_tarball.])])
     AC_MSG_ERROR([$with_openmpi_source holds Open MPI $peerscope_version, but $MPICC is Open MPI $OMPI_VERSION. The right tarball is $peerscope_tarball.])])
])

# What is unpacked and configured goes to openmpi-headers/, and serves the next configure too.
AC_DEFUN([_PEERSCOPE_UNPACK], [
_PEERSCOPE_CHECK_VERSION(
    [tar -x -O -f "$with_openmpi_source" --wildcards --no-wildcards-match-slash --occurrence '*/VERSION'],
    [tar finds no VERSION in it])
peerscope_source=$peerscope_work/source
peerscope_sum=`cksum <"$with_openmpi_source"`
AS_IF([test "`cat "$peerscope_work/unpacked" 2>/dev/null`" != "$peerscope_sum"], [
    AC_MSG_NOTICE([unpacking $with_openmpi_source])
    rm -rf "$peerscope_work"
    AS_MKDIR_P(["$peerscope_source"])
    tar -x -f "$with_openmpi_source" -C "$peerscope_source" --strip-components=1 --no-same-owner ||
        AC_MSG_ERROR([cannot unpack $with_openmpi_source. If it is damaged, download $peerscope_tarball again.])
    AS_ECHO(["$peerscope_sum"]) >"$peerscope_work/unpacked"])
])

AC_DEFUN([_PEERSCOPE_OPENMPI_SOURCE], [
peerscope_work=`pwd`/openmpi-headers
AS_IF([test -f "$with_openmpi_source"], [
    _PEERSCOPE_UNPACK
    peerscope_build=$peerscope_source], [
    peerscope_build=`cd "$with_openmpi_source" 2>/dev/null && pwd` ||
        AC_MSG_ERROR([--with-openmpi-source: there is no $with_openmpi_source. Give it the path of $peerscope_tarball.])
    peerscope_source=$peerscope_build
    AS_IF([test ! -f "$peerscope_build/VERSION" && test -f "$peerscope_build/Makefile"],
        [peerscope_source=PEERSCOPE_MAKE_VARIABLE([$peerscope_build], [abs_top_srcdir])])
    _PEERSCOPE_CHECK_VERSION([cat "$peerscope_source/VERSION"], [it has no file VERSION])])

AS_IF([test -z "$peerscope_installed" && test ! -f "$peerscope_build/opal/include/opal_config.h"], [
    AS_IF([test ! -f "$peerscope_source/configure"],
        [AC_MSG_ERROR([$with_openmpi_source has no configure script, like a checkout of git. Run its autogen.pl, or use the release tarball, $peerscope_tarball.])])
    peerscope_build=$peerscope_work/build
    AC_MSG_NOTICE([configuring the source of Open MPI for its headers, which takes a few minutes])
    AS_ECHO(["$peerscope_info"]) |
        CC=$CC $SHELL "$srcdir/m4/configure-openmpi" "$peerscope_source" "$peerscope_build" ||
        AC_MSG_ERROR([Open MPI's own configure failed. All that it said is in $peerscope_build/configure.log.])])

for peerscope_dir in "$peerscope_build" "$peerscope_source"; do
    for peerscope_part in . opal/include orte/include ompi/include; do
        PEERSCOPE_ADD_INCLUDE([OMPI_CPPFLAGS], [$peerscope_dir/$peerscope_part])
    done
done
# Where that build found hwloc, libevent and PMIx.
peerscope_flags=PEERSCOPE_MAKE_VARIABLE([$peerscope_build], [CPPFLAGS])
for peerscope_flag in `AS_ECHO(["$peerscope_flags"]) |
        sed -e "s|.(top_srcdir)|$peerscope_source|g" -e "s|.(top_builddir)|$peerscope_build|g"`; do
    AS_CASE([$peerscope_flag], [-I/*], [PEERSCOPE_ADD_INCLUDE([OMPI_CPPFLAGS], [${peerscope_flag@%:@-I}])])
done
])

# Options such as --enable-debug change Open MPI's structures. Its classes know their own sizes, so
# a program can hold the headers against the library.
AC_DEFUN([_PEERSCOPE_OPENMPI_MATCH], [
AC_ARG_VAR([EMULATOR], [when cross-compiling, the command that runs a program of the host])
AC_LANG_PUSH([C])
peerscope_cppflags=$CPPFLAGS
peerscope_libs=$LIBS
CPPFLAGS="$CPPFLAGS $OMPI_CPPFLAGS"
LIBS="$MPI_LIBS -Wl,-lmpi -Wl,-rpath,$OMPI_LIBDIR -Wl,--allow-shlib-undefined $LIBS"

AC_MSG_CHECKING([whether Open MPI's internal headers are complete])
AC_LINK_IFELSE([AC_LANG_SOURCE([[#include "$srcdir/m4/compare_headers.c"]])],
    [AC_MSG_RESULT([yes])
     peerscope_difference=`LD_LIBRARY_PATH="$OMPI_LIBDIR:$LD_LIBRARY_PATH" $EMULATOR ./conftest 2>&1` ||
        AC_MSG_ERROR([these headers do not describe $OMPI_LIBDIR/libmpi.so:
$peerscope_difference
Give --with-openmpi-source the folder in which that Open MPI was built, or a source tree of
$OMPI_VERSION in which you have run ./configure with its options, less those that name folders
which you lack:
 $peerscope_openmpi_options])],
    [AC_MSG_RESULT([no])
     peerscope_difference=`grep -e error -e undefined conftest.err | head -n 3`
     AC_MSG_ERROR([Open MPI's internal headers do not compile:
$peerscope_difference
If one of Open MPI's own is missing, use --with-openmpi-source=$peerscope_tarball. If one of hwloc,
libevent or PMIx is missing, name its folder with CPPFLAGS=-I... With --disable-components, none
is needed, and no traffic is counted.])])

# A platform file sets this option without a trace on the command line.
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include "ompi_config.h"
#if MCA_ompi_pml_DIRECT_CALL
#error
#endif]])], [], [PEERSCOPE_REFUSE_DIRECT])

CPPFLAGS=$peerscope_cppflags
LIBS=$peerscope_libs
AC_LANG_POP([C])
])
