# PEERSCOPE_OPENMPI
# Finds Open MPI and its internal headers.
AC_DEFUN([PEERSCOPE_OPENMPI], [
AC_ARG_WITH([openmpi],
    [AS_HELP_STRING([--with-openmpi=PREFIX], [the Open MPI to monitor @<:@that of mpicc on PATH@:>@])])
AC_ARG_WITH([openmpi-source],
    [AS_HELP_STRING([--with-openmpi-source=DIR], [its source tree, if it has no internal headers])])
AS_IF([test -n "$with_openmpi"], [peerscope_path=$with_openmpi/bin], [peerscope_path=$PATH])
AC_PATH_PROG([MPICC], [mpicc], [], [$peerscope_path])
OMPI_VERSION=`"$MPICC" --showme:version 2>&1 | sed -n 's/.*Open MPI \(@<:@^ @:>@*\).*/\1/p'`
AS_IF([test -z "$OMPI_VERSION"], [AC_MSG_ERROR([found no Open MPI. Use --with-openmpi=PREFIX.])])
OMPI_BINDIR=`AS_DIRNAME(["$MPICC"])`
for dir in `"$MPICC" --showme:incdirs`; do MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem $dir"; done
for dir in `"$MPICC" --showme:libdirs`; do
    AS_IF([test -z "$OMPI_LIBDIR" && test -f "$dir/libmpi.so"], [OMPI_LIBDIR=$dir])
done
OMPI_CPPFLAGS=$MPI_CPPFLAGS
AS_IF([test -n "$with_openmpi_source"],
    [OMPI_CPPFLAGS="$OMPI_CPPFLAGS -idirafter $with_openmpi_source"])
MPI_LIBS="-L$OMPI_LIBDIR -Wl,-lmpi"
AC_SUBST([OMPI_VERSION])
AC_SUBST([OMPI_BINDIR])
AC_SUBST([OMPI_LIBDIR])
AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([OMPI_CPPFLAGS])
AC_SUBST([MPI_LIBS])
])
