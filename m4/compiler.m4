# PEERSCOPE_COMPILER
# Requires C++17. Sets WARNINGS.
AC_DEFUN([PEERSCOPE_COMPILER], [
AC_LANG([C++])
CXX="$CXX -std=c++17"
AC_MSG_CHECKING([whether $CXX works])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <string_view>
inline constexpr std::string_view name = "peerscope";]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([peerscope needs a C++17 compiler. Name one with CXX=...])])

# Fedora, RHEL and Arch build everything with these. They would override our own flags.
_PEERSCOPE_WITHOUT_RUNTIME([CPPFLAGS])
_PEERSCOPE_WITHOUT_RUNTIME([CXXFLAGS])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNINGS="-Wall -Wextra -Wshadow"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])
])

# _PEERSCOPE_WITHOUT_RUNTIME(VARIABLE)
AC_DEFUN([_PEERSCOPE_WITHOUT_RUNTIME], [
peerscope_kept=
for peerscope_flag in $$1; do
    AS_CASE([$peerscope_flag], [-fexceptions|-D_GLIBCXX_ASSERTIONS*|-Wp,-D_GLIBCXX_ASSERTIONS*],
        [AC_MSG_NOTICE([leaving out $peerscope_flag: it would bring the C++ runtime into applications])],
        [peerscope_kept="$peerscope_kept $peerscope_flag"])
done
$1=$peerscope_kept
])

# PEERSCOPE_GOOGLETEST
# Only `make check` needs GoogleTest, so it is the one to complain if it is missing.
AC_DEFUN([PEERSCOPE_GOOGLETEST], [
AC_ARG_VAR([GTEST_LIBS], [how to link GoogleTest, for make check])
: "${GTEST_LIBS=-lgmock -lgtest_main -lgtest -pthread}"
])
