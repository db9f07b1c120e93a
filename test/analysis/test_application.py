"""An application is named after its executable or script, and after nothing else."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerscope.read.application import application

# From the manuals of those interpreters.
NAMES = {
    "/opt/lmp -in secret": "lmp",
    "python3.11 -u -W ignore -Xdev /a/sim.py secret": "sim.py",
    "python3.13t -uX importtime -- sim.py": "sim.py",
    "python -um mpi4py -rc threads=False sim.py": "sim.py",
    "python -m mpi4py.futures -m pkg.main secret": "pkg.main",
    "python -mpkg secret": "pkg",
    "python3 -uc secret": "python3",
    "python3 -csecret more": "python3",
    "python3 - secret": "python3",
    "python3 -m mpi4py -c secret": "python3",
    "python3 /dev/fd/63": "python3",
    "python3 --new-option secret sim.py": "python3",
    "perl -w -I lib -Mstrict sim.pl": "sim.pl",
    "perl -e secret": "perl",
    "perl5.36 -lne secret data": "perl5.36",
    "perl -E secret": "perl",
    "ruby -r mpi -e secret": "ruby",
    "ruby -r mpi sim.rb": "sim.rb",
    "Rscript -e secret": "Rscript",
    "Rscript --vanilla sim.R secret": "sim.R",
    "julia -t 4 sim.jl": "sim.jl",
    "julia --project=. -O3 --threads auto -J sys.so sim.jl": "sim.jl",
    "julia -O 3 sim.jl": "julia",
    "julia -e secret": "julia",
    "julia --eval=code secret": "julia",
    "julia -E secret": "julia",
}


@pytest.mark.parametrize("command", NAMES)
def test_the_name(command):
    assert application(shlex.split(command)) == NAMES[command]


def test_a_title_written_over_the_command_line_is_no_name():
    assert application(["worker --token a/secret"], "/usr/bin/perl") == "perl"
    assert application(["python3 -c secret"]) == "python3"
    assert application(["/a b/my solver", "secret"], "/a b/my solver") == "my solver"


@settings(derandomize=True, database=None)
@given(
    st.sampled_from([("python3", "-c"), ("perl", "-e"), ("ruby", "-e"), ("julia", "-e")]),
    st.lists(st.sampled_from(["-u", "-w", "-q", "-O", "-v", "-s"])),
    st.lists(st.text(), min_size=1),
)
def test_nothing_after_the_option_for_code_is_ever_the_name(interpreter, before, after):
    name, option = interpreter
    assert application([name, *before, option, *after]) == name
