# PEERSCOPE_LIBDW
# Decides whether peerscope-stacks is built. If not, NO_STACKS is the sentence with which configure
# and doctor say what is lost.
AC_DEFUN([PEERSCOPE_LIBDW], [
AC_ARG_WITH([libdw], [AS_HELP_STRING([--with-libdw=PREFIX],
    [where elfutils is installed. Without it, no stacks are sampled])])
LIBDW_CPPFLAGS=
LIBDW_LIBS="-ldw -lelf"
AS_CASE([$with_libdw], [/*], [
    PEERSCOPE_ADD_INCLUDE([LIBDW_CPPFLAGS], [$with_libdw/include])
    LIBDW_LIBS="-L$with_libdw/lib -Wl,-rpath,$with_libdw/lib $LIBDW_LIBS"])
NO_STACKS="peerscope has no libdw, so reports will show no functions, libraries or stacks. Install the headers of elfutils (libdw-dev or elfutils-devel), or name its prefix with ./configure --with-libdw=PREFIX, and build again."

AC_LANG_PUSH([C++])
peerscope_saved_cppflags=$CPPFLAGS
peerscope_saved_libs=$LIBS
CPPFLAGS="$CPPFLAGS $LIBDW_CPPFLAGS"
LIBS="$LIBS $LIBDW_LIBS"
AC_MSG_CHECKING([for libdw])
AS_IF([test "$with_libdw" != no], [AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <linux/perf_event.h>
#if !defined(__x86_64__) && !defined(__aarch64__)
#error
#endif]], [[return dwfl_getthread_frames(dwfl_begin(nullptr), elf_version(0), nullptr, nullptr);]])],
    [NO_STACKS=])])
AS_IF([test -z "$NO_STACKS"], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
AS_CASE([$with_libdw], [yes|/*], [test -z "$NO_STACKS" || AC_MSG_ERROR([libdw cannot be linked.])])

# The program gets none of the job's environment, by which a compiler's own runtime is often found.
LIBS="$LIBS -static-libstdc++ -static-libgcc"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <string>]], [[return std::stoi("0");]])],
    [LIBDW_LIBS="$LIBDW_LIBS -Wc,-static-libstdc++,-static-libgcc"])
CPPFLAGS=$peerscope_saved_cppflags
LIBS=$peerscope_saved_libs
AC_LANG_POP([C++])

AM_CONDITIONAL([BUILD_STACKS], [test -z "$NO_STACKS"])
AC_SUBST([LIBDW_CPPFLAGS])
AC_SUBST([LIBDW_LIBS])
AC_SUBST([NO_STACKS])
])
