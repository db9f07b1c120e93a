"""Computing that is slower than it need be. The cost is all the time in that code."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from peerscope.analyse.code import code_of
from peerscope.analyse.diagnosis.entry import Code, Diagnosis, listed
from peerscope.analyse.diagnosis.places import in_place, located, place_of, stretch_of_rows
from peerscope.analyse.libraries import is_applications
from peerscope.analyse.loss_tree import LossTree
from peerscope.model import Job
from peerscope.model.arrays import Mask, ratio
from peerscope.model.stacks import EMPTY, FrameFlag
from peerscope.wording import percent

# A fast BLAS only passes these on, to kernels that have other names.
_REFERENCE_BLAS = re.compile(r"[sdcz](gemm|gemv|symm|hemm|syr2?k|her2?k|trmm|trsm|ger[uc]?)_?")
_FAST_BLAS = re.compile(r"openblas|mkl|blis|atlas|armpl|libsci|essl")
_SANITIZER = re.compile(r"lib(asan|tsan|clang_rt)|__[atm]san_")
# A function is a loop in Python if the interpreter has this share of it, with its native calls.
# Most of a loop over an array's elements is in NumPy.
_INTERPRETED_SHARE = 0.15
# Any program in Python has some.
_MOSTLY = 1 / 3


def _in_code(
    job: Job, tree: LossTree, rows: Mask, code: Code, title: str, what: str, advice: str
) -> Diagnosis:
    seconds = tree.activities.computing_in(rows)
    ranks = listed(tree.breakdown.ranks[seconds >= seconds.max() / 3])
    place = place_of(job, rows, ranks)
    share = percent(seconds.sum(), tree.breakdown.of("computing").sum())
    evidence = f"{share} of the computing is in {what}{in_place(job, place)}."
    found = Diagnosis(code, title, ranks, evidence, advice, is_upper_bound=True)
    found = replace(found, charges={"computing": float(seconds.mean())})
    return located(found, place, stretch_of_rows(job, rows))


def slow_library(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    if (code := code_of(job)) is None:
        return
    is_reference = code.by_stack(
        [
            bool(_REFERENCE_BLAS.fullmatch(f.symbol)) and not _FAST_BLAS.search(f.module.path)
            for f in code.stacks.frames
        ]
    )
    if (rows := code.computing & (is_reference[code.times.stack] != 0)).any():
        module = code.frame_of(code.times.stack[rows][code.times.time[rows].argmax()]).module
        if module.name.startswith("libblas."):
            advice = (
                "Load OpenBLAS, BLIS or MKL in its place: by their module, or with the folder of "
                "their libblas.so.3 first in LD_LIBRARY_PATH."
            )
        else:
            advice = "Link the program with OpenBLAS, BLIS or MKL."
        advice += " That can change the rounding."
        yield _in_code(
            job, tree, rows, "slow-library", "Slow library", "the reference BLAS", advice
        )


def interpreter(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    """Without perf events, Python's own time cannot be told from what it calls."""
    if (code := code_of(job)) is None or not code.stacks.has_running_code:
        return
    is_python = code.by_stack([one.is_python for one in code.stacks.frames])
    if not is_python.any():
        return
    rows = code.computing & ~code.rows_under(
        lambda frame: frame.file.startswith("<frozen importlib")
    )
    rows &= ~tree.activities.output_rows
    caller = code.function[code.innermost(is_python)]
    own = code.mean_seconds(rows & (is_python[code.times.stack] != 0), caller)
    is_loop = ratio(own, code.mean_seconds(rows, caller)) >= _INTERPRETED_SHARE
    rows &= (is_loop[caller] & (caller != EMPTY))[code.times.stack]
    if (tree.activities.computing_in(rows) >= _MOSTLY * tree.breakdown.of("computing")).any():
        advice = (
            "Write those loops as operations on whole NumPy arrays, or compile them with Numba or "
            "Cython."
        )
        yield _in_code(job, tree, rows, "interpreter", "Interpreter", "Python's own loops", advice)


def unoptimised(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    code, sanitizers = code_of(job), job.set_up.sanitizers
    if sanitizers:
        what = f"code built with -fsanitize={','.join(sanitizers)}"
        advice = "Build it with -O2, and without the sanitizer."
        if code is None or not code.stacks.has_running_code:
            ranks = listed(tree.breakdown.ranks)
            evidence = f"The program has {what}."
            yield Diagnosis(
                "unoptimised",
                "Sanitizer",
                ranks,
                evidence,
                advice,
                is_upper_bound=True,
                charges={"computing": tree.losses["computing"]},
            )
            return
    if code is None:
        return
    frames = code.stacks.frames
    if sanitizers:
        # The system's libraries are not built with it.
        is_own = [
            is_applications(one) and not one.module.path.startswith(("/usr/lib", "/lib"))
            for one in frames
        ]
        checks = code.rows_under(
            lambda frame: _SANITIZER.match(frame.module.name) or _SANITIZER.match(frame.symbol)
        )
        rows = (code.by_stack(is_own)[code.times.stack] != 0) | checks
    else:
        is_plain = [bool(one.flags & FrameFlag.UNOPTIMISED.value) for one in frames]
        rows = code.by_stack(is_plain)[code.times.stack] != 0
        what, advice = (
            "code that was compiled without optimisation",
            "Build it with -O2; -g may stay.",
        )
    if np.any(rows := rows & code.computing):
        title = "Sanitizer" if sanitizers else "Unoptimised"
        yield _in_code(job, tree, rows, "unoptimised", title, what, advice)
