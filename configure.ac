AC_PREREQ([2.69])
AC_INIT([peerscope], [0.1.0])
AC_CONFIG_SRCDIR([common/local.mk])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4 m4])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
# Inside Open MPI's tree, --enable-static is meant for Open MPI.
enable_static=no
LT_INIT([disable-static])

PEERSCOPE_COMPILER
PEERSCOPE_OPENMPI
PEERSCOPE_OMPT
PEERSCOPE_LIBDW
PEERSCOPE_PYTHON
PEERSCOPE_GOOGLETEST
# Last, since it can take minutes.
PEERSCOPE_COMPONENTS

AC_CONFIG_FILES([Makefile])
AC_CONFIG_FILES([with-installation:scripts/with-installation.in], [chmod +x with-installation])
AC_OUTPUT
PEERSCOPE_SUMMARY
