# PEERSCOPE_PMIX
# Sets PMIX_CPPFLAGS for the profiler. A pmix.h that came with Open MPI is found first.
AC_DEFUN([PEERSCOPE_PMIX], [
AC_ARG_VAR([PMIX_CPPFLAGS], [where to find pmix.h, for the profiler])
AS_IF([test -z "$PMIX_CPPFLAGS"], [
    for peerscope_flag in `pkg-config --cflags-only-I pmix 2>/dev/null`; do
        PMIX_CPPFLAGS="$PMIX_CPPFLAGS -isystem ${peerscope_flag#-I}"
    done])
peerscope_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $MPI_CPPFLAGS $PMIX_CPPFLAGS"
AC_CHECK_HEADER([pmix.h], [],
    [AC_MSG_WARN([without pmix.h, the profiler's features that talk between ranks stay off.])], [ ])
CPPFLAGS=$peerscope_saved_cppflags
])
