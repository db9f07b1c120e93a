# PEERSCOPE_PYTHON
# Sets PYTHON to the first Python that can plot, or else to the first that can launch a job.
AC_DEFUN([PEERSCOPE_PYTHON], [
AC_ARG_VAR([PYTHON], [the Python, 3.10 or later, that runs the peerscope command])
AC_MSG_CHECKING([for Python with NumPy and matplotlib])
peerscope_recent='import sys; assert sys.version_info >= (3, 10)'
AC_PATH_PROGS_FEATURE_CHECK([peerscope_python], [${PYTHON:-python3 python}],
    [AS_IF(["$ac_path_peerscope_python" -c "$peerscope_recent" 2>&AS_MESSAGE_LOG_FD], [
        : "${peerscope_plain_python=$ac_path_peerscope_python}"
        AS_IF(["$ac_path_peerscope_python" -c "import numpy, matplotlib" 2>&AS_MESSAGE_LOG_FD],
            [ac_cv_path_peerscope_python=$ac_path_peerscope_python ac_path_peerscope_python_found=:])])],
    [:])
AS_CASE([$PYTHON], [/*], [peerscope_plain_python=$PYTHON])
PYTHON=${ac_cv_path_peerscope_python:-$peerscope_plain_python}
AS_IF([test -z "$PYTHON" || ! "$PYTHON" -c "$peerscope_recent" 2>&AS_MESSAGE_LOG_FD],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([peerscope needs Python 3.10 or later. Name one with PYTHON=...])])
AS_IF(["$PYTHON" -c "import numpy, matplotlib" 2>&AS_MESSAGE_LOG_FD],
    [AC_MSG_RESULT([$PYTHON])],
    [AC_MSG_RESULT([no])
     AC_MSG_WARN([$PYTHON lacks NumPy or matplotlib: it can record runs, but not analyse them.])])
])
