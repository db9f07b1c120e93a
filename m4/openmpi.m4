# PEERSCOPE_OPENMPI
# Finds the Open MPI to monitor. Sets OMPI_VERSION, OMPI_BINDIR, OMPI_LIBDIR, OMPI_SYSCONFDIR,
# OMPI_PKGDATADIR, MPI_CPPFLAGS (for mpi.h), MPI_LIBS, and IN_TREE if our components are part of it.
AC_DEFUN([PEERSCOPE_OPENMPI], [
AC_ARG_WITH([openmpi], [AS_HELP_STRING([--with-openmpi=PREFIX],
    [the Open MPI to monitor @<:@default: that of the mpicc on PATH@:>@])])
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
    [4.1.*|5.0.*], [],
    [""], [AC_MSG_ERROR([$MPICC is not Open MPI's. Name an Open MPI with --with-openmpi=PREFIX.])],
    [AC_MSG_ERROR([$MPICC is Open MPI $OMPI_VERSION, and peerscope knows only 4.1 and 5.0.])])

OMPI_BINDIR=`AS_DIRNAME(["$MPICC"])`
peerscope_info=`unset OMPI_MCA_mca_base_component_path
    "$OMPI_BINDIR/ompi_info" --parsable && "$OMPI_BINDIR/ompi_info" --parsable --path all` ||
    AC_MSG_ERROR([$OMPI_BINDIR/ompi_info does not work.])
OMPI_LIBDIR=_PEERSCOPE_INFO([path:libdir])
OMPI_SYSCONFDIR=_PEERSCOPE_INFO([path:sysconfdir])
OMPI_PKGDATADIR=_PEERSCOPE_INFO([path:pkgdatadir])
AS_IF([test ! -f "$OMPI_LIBDIR/libmpi.so"],
    [AC_MSG_ERROR([there is no $OMPI_LIBDIR/libmpi.so. For a static Open MPI, use ompi/install-into-tree.])])

MPI_CPPFLAGS=
for peerscope_dir in `"$MPICC" --showme:incdirs`; do
    PEERSCOPE_ADD_INCLUDE([MPI_CPPFLAGS], [$peerscope_dir])
done
# Libtool must not see -lmpi: libmpi.la would add an rpath and the rest of Open MPI's libraries.
MPI_LIBS="-L$OMPI_LIBDIR -Wl,-lmpi"
AC_SEARCH_LIBS([dladdr], [dl])

AC_MSG_CHECKING([whether peerscope's components are built into it])
AS_CASE([$peerscope_info], [*mca:hook:peerscope:*], [IN_TREE=true], [IN_TREE=false])
AC_MSG_RESULT([$IN_TREE])
AM_CONDITIONAL([BUILD_COMPONENTS], [test $IN_TREE = false])

AC_SUBST([OMPI_VERSION])
AC_SUBST([OMPI_BINDIR])
AC_SUBST([OMPI_LIBDIR])
AC_SUBST([OMPI_SYSCONFDIR])
AC_SUBST([OMPI_PKGDATADIR])
AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([MPI_LIBS])
AC_SUBST([IN_TREE])
])

# _PEERSCOPE_INFO(KEY)
# What `ompi_info --parsable` said of KEY.
AC_DEFUN([_PEERSCOPE_INFO], [`AS_ECHO(["$peerscope_info"]) | sed -n 's/^$1://p' | tail -n 1`])

# PEERSCOPE_ADD_INCLUDE(VARIABLE, FOLDER)
# As a system folder, so that our warnings spare Open MPI's headers. Naming /usr/include that way
# would break the C++ library's #include_next.
AC_DEFUN([PEERSCOPE_ADD_INCLUDE],
    [AS_IF([test -d "$2" && test "$2" != /usr/include], [$1="$$1 -isystem $2"])])
