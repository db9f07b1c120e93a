# PEERSCOPE_OMPT
# Sets OMPT_CPPFLAGS for the profiler. LLVM keeps omp-tools.h among clang's own headers, which must
# not hide those of another compiler: hence -idirafter.
AC_DEFUN([PEERSCOPE_OMPT], [
AC_ARG_VAR([OMPT_CPPFLAGS], [where to find omp-tools.h, for the critical path through OpenMP])
AS_IF([test -z "${OMPT_CPPFLAGS+set}"], [
    for peerscope_folder in /usr/lib/llvm-*/lib/clang/*/include /usr/lib*/clang/*/include; do
        AS_IF([test -f "$peerscope_folder/omp-tools.h"],
            [OMPT_CPPFLAGS="-idirafter $peerscope_folder"])
    done])
AC_LANG_PUSH([C++])
peerscope_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $OMPT_CPPFLAGS"
AC_CHECK_DECL([ompt_taskwait_complete],
    [OMPT_CPPFLAGS="$OMPT_CPPFLAGS -DPEERSCOPE_HAS_OMPT"],
    [AC_MSG_WARN([without the omp-tools.h of OpenMP 5.1, the critical path does not follow OpenMP.])],
    [#include <omp-tools.h>])
CPPFLAGS=$peerscope_saved_cppflags
AC_LANG_POP([C++])
])
