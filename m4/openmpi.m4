# PEERSCOPE_OPENMPI
# Finds the Open MPI to monitor. Sets OMPI_VERSION, OMPI_BINDIR, OMPI_LIBDIR, OMPI_SYSCONFDIR,
# OMPI_PKGDATADIR, MPI_CPPFLAGS (for mpi.h), MPI_LIBS, and IN_TREE if our components are part of it.
AC_DEFUN([PEERSCOPE_OPENMPI], [
AC_ARG_WITH([openmpi], [AS_HELP_STRING([--with-openmpi=PREFIX],
    [the Open MPI to monitor @<:@default: that of the mpicc on PATH@:>@])])
AC_ARG_WITH([openmpi-build], [AS_HELP_STRING([--with-openmpi-build=DIR],
    [given by Open MPI's own configure, after ompi/install-into-tree])])
AS_IF([test -n "$with_openmpi_build"], [_PEERSCOPE_OPENMPI_AROUND], [_PEERSCOPE_OPENMPI_INSTALLED])

# Libtool must not see -lmpi: libmpi.la would add an rpath and the rest of Open MPI's libraries.
# Since 6.0 the frameworks have a library of their own, which serves both ABIs.
AS_IF([test -f "$OMPI_LIBDIR/libopen_mpi.so"], [peerscope_core=open_mpi], [peerscope_core=mpi])
MPI_LIBS="-L$OMPI_LIBDIR -Wl,-l$peerscope_core"
AC_SEARCH_LIBS([dladdr], [dl])

peerscope_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $MPI_CPPFLAGS -DOMPI_SKIP_MPICXX"
AC_CHECK_HEADER([mpi.h], [],
    [AC_MSG_ERROR([found no working mpi.h for the Open MPI in $OMPI_BINDIR. Install its development package.])], [ ])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <mpi.h>
static_assert(sizeof(MPI_Fint) == sizeof(int));]])], [],
    [AC_MSG_ERROR([this Open MPI has 8-byte Fortran integers, and peerscope knows only those of 4 bytes. Use an Open MPI built without -i8 or -fdefault-integer-8.])])
CPPFLAGS=$peerscope_cppflags

AC_SUBST([OMPI_VERSION])
AC_SUBST([OMPI_BINDIR])
AC_SUBST([OMPI_LIBDIR])
AC_SUBST([OMPI_SYSCONFDIR])
AC_SUBST([OMPI_PKGDATADIR])
AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([MPI_LIBS])
AC_SUBST([IN_TREE])
])

AC_DEFUN([_PEERSCOPE_OPENMPI_INSTALLED], [
AS_CASE([$with_openmpi],
    [no], [AC_MSG_ERROR([peerscope needs Open MPI. To analyse runs without it, use: pip install .])],
    [""|yes], [peerscope_path=$PATH],
    [peerscope_path=`cd "$with_openmpi/bin" 2>/dev/null && pwd || echo "$with_openmpi/bin"`])
AC_PATH_PROG([MPICC], [mpicc], [], [$peerscope_path])
AS_IF([test -z "$MPICC"],
    [AC_MSG_ERROR([found no mpicc in $peerscope_path. Load your Open MPI module, or use --with-openmpi=PREFIX.])])

AC_MSG_CHECKING([the version of Open MPI])
OMPI_VERSION=`"$MPICC" --showme:version 2>&1 | sed -n 's/.*Open MPI \([[^ ]]*\).*/\1/p'`
AC_MSG_RESULT([${OMPI_VERSION:-none}])
AS_CASE([$OMPI_VERSION],
    [4.1.*|5.0.*|6.0.*], [],
    [""], [AC_MSG_ERROR([$MPICC is not Open MPI's. Name an Open MPI with --with-openmpi=PREFIX.])],
    [AC_MSG_ERROR([$MPICC is Open MPI $OMPI_VERSION, and peerscope knows only 4.1, 5.0 and 6.0.])])

OMPI_BINDIR=`AS_DIRNAME(["$MPICC"])`
peerscope_info=`unset OMPI_MCA_mca_base_component_path
    "$OMPI_BINDIR/ompi_info" --parsable && "$OMPI_BINDIR/ompi_info" --parsable --path all` ||
    AC_MSG_ERROR([$OMPI_BINDIR/ompi_info does not work.])
OMPI_LIBDIR=PEERSCOPE_INFO([path:libdir])
OMPI_SYSCONFDIR=PEERSCOPE_INFO([path:sysconfdir])
OMPI_PKGDATADIR=PEERSCOPE_INFO([path:pkgdatadir])
peerscope_openmpi_options=PEERSCOPE_INFO([config:cli])
AS_IF([test ! -f "$OMPI_LIBDIR/libmpi.so"], [_PEERSCOPE_REFUSE_STATIC])

MPI_CPPFLAGS=
for peerscope_dir in `"$MPICC" --showme:incdirs`; do
    PEERSCOPE_ADD_INCLUDE([MPI_CPPFLAGS], [$peerscope_dir])
done

AC_MSG_CHECKING([whether peerscope's components are built into it])
AS_CASE([$peerscope_info], [*mca:hook:peerscope:*], [IN_TREE=true], [IN_TREE=false])
AC_MSG_RESULT([$IN_TREE])
])

# The Open MPI that is being configured around us. It has nothing to run yet, and it is installed
# into the same folders as we are.
AC_DEFUN([_PEERSCOPE_OPENMPI_AROUND], [
peerscope_source=PEERSCOPE_MAKE_VARIABLE([$with_openmpi_build], [abs_top_srcdir])
OMPI_VERSION=PEERSCOPE_MAKE_VARIABLE([$with_openmpi_build], [OMPI_VERSION])
OMPI_BINDIR=_PEERSCOPE_EXPAND([$bindir])
OMPI_LIBDIR=_PEERSCOPE_EXPAND([$libdir])
OMPI_SYSCONFDIR=_PEERSCOPE_EXPAND([$sysconfdir])
OMPI_PKGDATADIR=_PEERSCOPE_EXPAND([$datadir/openmpi])
peerscope_openmpi_options=$ac_configure_args
AS_IF([test "$enable_shared" = no], [_PEERSCOPE_REFUSE_STATIC])

# mpi-ext.h names its parts by the folder into which they will be installed.
AS_MKDIR_P([openmpi-headers/openmpi/mpiext])
MPI_CPPFLAGS="-isystem `pwd`/openmpi-headers"
for peerscope_dir in "$with_openmpi_build" "$peerscope_source"; do
    PEERSCOPE_ADD_INCLUDE([MPI_CPPFLAGS], [$peerscope_dir/ompi/include])
    for peerscope_header in "$peerscope_dir"/ompi/mpiext/*/c/mpiext_*_c.h; do
        test ! -f "$peerscope_header" || cp -f "$peerscope_header" openmpi-headers/openmpi/mpiext
    done
done
# mpi.h includes this one, which only Open MPI's make will put beside it. In 5.0 the second exists.
for peerscope_header in "$peerscope_source"/opal/include/opal/opal_portable_platform.h \
        "$peerscope_source"/opal/include/opal/opal_portable_platform_real.h; do
    test ! -f "$peerscope_header" || cp -f "$peerscope_header" openmpi-headers/mpi_portable_platform.h
done
IN_TREE=true
])

AC_DEFUN([_PEERSCOPE_REFUSE_STATIC],
    [AC_MSG_ERROR([this Open MPI has only a static libmpi, into which peerscope cannot be loaded: there is no $OMPI_LIBDIR/libmpi.so. Use an Open MPI configured with --enable-shared.])])

# _PEERSCOPE_EXPAND(FOLDER)
# An installation folder without its references to others, which nest three deep.
AC_DEFUN([_PEERSCOPE_EXPAND], [`test "$exec_prefix" != NONE || exec_prefix=$prefix
    folder=$1; for depth in 1 2 3; do eval folder=$folder; done; echo $folder`])

# PEERSCOPE_INFO(KEY)
# What `ompi_info --parsable` said of KEY.
AC_DEFUN([PEERSCOPE_INFO], [`AS_ECHO(["$peerscope_info"]) | sed -n 's/^$1://p' | tail -n 1`])

# PEERSCOPE_MAKE_VARIABLE(FOLDER, NAME)
AC_DEFUN([PEERSCOPE_MAKE_VARIABLE], [`sed -n 's/^$2 = //p' "$1/Makefile" 2>/dev/null`])

# PEERSCOPE_ADD_INCLUDE(VARIABLE, FOLDER)
# As a system folder, so that our warnings spare Open MPI's headers. Naming /usr/include that way
# would break the C++ library's #include_next.
AC_DEFUN([PEERSCOPE_ADD_INCLUDE],
    [AS_IF([test -d "$2" && test "$2" != /usr/include], [$1="$$1 -isystem $2"])])
