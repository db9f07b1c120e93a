# Open MPI's autogen.pl finds this file and calls the macro.
AC_DEFUN([MCA_ompi_hook_peerscope_CONFIG], [
    AC_CONFIG_FILES([ompi/mca/hook/peerscope/Makefile])

    AC_MSG_CHECKING([whether $CXX compiles C++17])
    AC_LANG_PUSH([C++])
    peerscope_saved_cxxflags=$CXXFLAGS
    CXXFLAGS="$CXXFLAGS -std=c++17"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <string_view>
inline constexpr std::string_view name = "peerscope";]])],
        [peerscope_happy=yes], [peerscope_happy=no])
    CXXFLAGS=$peerscope_saved_cxxflags
    AC_LANG_POP([C++])
    AC_MSG_RESULT([$peerscope_happy])

    # Leaving the component out in silence would give an Open MPI with no monitoring at all.
    AS_IF([test "$peerscope_happy" = no && test "$should_build" = 1],
        [AC_MSG_ERROR([peerscope needs a C++17 compiler. Name one with CXX=..., or leave it out with --enable-mca-no-build=hook-peerscope.])])
    AS_IF([test "$should_build" = 1], [_PEERSCOPE_CONFIGURE_TOOLS])
    AS_IF([test "$peerscope_happy" = yes], [$1], [$2])
])

# The profiler, the collector and the commands are built by peerscope's own configure and Makefile.
# That configure runs once mpi.h exists. It gets the user's arguments, but not the flags that Open
# MPI has derived from them, which name variables of its own Makefiles.
AC_DEFUN([_PEERSCOPE_CONFIGURE_TOOLS], [
    AC_CONFIG_COMMANDS([peerscope], [(
        unset CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LIBS
        peerscope_top=`pwd`
        peerscope_package=`cd "$srcdir/ompi/mca/hook/peerscope/package" && pwd`
        eval "set -- `./config.status --config`"
        mkdir -p ompi/mca/hook/peerscope/tools && cd ompi/mca/hook/peerscope/tools &&
            "$peerscope_package/configure" "$[]@" --disable-option-checking --cache-file=/dev/null \
                --srcdir="$peerscope_package" --prefix="$peerscope_prefix" \
                --with-openmpi-build="$peerscope_top"
    ) || AC_MSG_ERROR([peerscope cannot be built, for the reason above. To build Open MPI without it, use --enable-mca-no-build=hook-peerscope.])],
    [peerscope_prefix='$prefix'])
])
