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
LT_INIT([disable-static])

PEERSCOPE_COMPILER
PEERSCOPE_OPENMPI
PEERSCOPE_OPENMPI_HEADERS
PEERSCOPE_PMIX
PEERSCOPE_OMPT
PEERSCOPE_PYTHON
PEERSCOPE_GOOGLETEST

AC_CONFIG_FILES([Makefile])
AC_CONFIG_FILES([with-installation:scripts/with-installation.in], [chmod +x with-installation])
AC_OUTPUT
