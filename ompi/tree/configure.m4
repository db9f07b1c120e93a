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
    AS_IF([test "$peerscope_happy" = yes], [$1], [$2])
])
