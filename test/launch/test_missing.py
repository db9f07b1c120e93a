"""What was asked for and not measured is named by `run`, by reports and in Python."""

import shutil
import sys

import pytest

import peerscope as package
from support.launch import MPIRUN, execute

pytestmark = pytest.mark.slow


def missing(job):
    """The one sentence, which all three must agree on."""
    loaded = package.load(job.run_folder)
    [sentence] = loaded.missing
    assert sentence in loaded.caveats
    assert list(loaded.caveats) == job.report()["caveats"]
    assert f"peerscope: {sentence}" in job.messages
    assert "partly missing" in job.report().get("verdict", "partly missing")
    return sentence


@pytest.mark.parametrize(
    ("routine", "said"),
    [
        ("Init", "ranks 0-1, in spite of --profile: the profiler was loaded, but saw no MPI_Init"),
        ("Allreduce", "30 of the calls of MPI_Allreduce that the components counted on ranks 0-1."),
        ("Send", "12 of the sends that the components counted on rank 0."),
        ("Recv", "no receive for at least 12 of the messages sent to rank 1."),
        ("Wait", "no wait or test for at least 13 of the requests of rank 1."),
        ("Put", "22 of the one-sided calls that the components counted on ranks 0-1."),
    ],
)
def test_calls_that_go_round_the_profiler_are_noticed(run, routine, said):
    assert said in missing(run("bypass", args=[routine], options=["--profile"]))


@pytest.mark.parametrize(
    ("mode", "options"),
    [("", ["--all"]), ("callback", ["--profile"]), ("", ["--start-stopped"]), ("Allreduce", [])],
)
def test_a_healthy_run_misses_nothing(run, mode, options):
    assert package.load(run("bypass", args=[mode], options=options).run_folder).missing == []


def test_no_command_advises_the_option_that_was_given(run, peerscope):
    folder = run("bypass", args=["Init"], options=["--all"]).run_folder
    for words in (
        ["waits"],
        ["report", "--rank", 1],
        ["export", "--format", "perfetto", "-o", "t"],
    ):
        done = peerscope(words[0], folder, *words[1:])
        assert done.returncode == 2
        assert done.stderr.count("saw no MPI_Init") == 1
        assert "run --" not in done.stderr


def test_a_wrapper_that_replaces_the_preload_is_named(run):
    script = '[ $PMIX_RANK = 0 ] || export LD_PRELOAD=libm.so.6; exec "$0"'
    job = run(["sh", "-c", script, *run.command("bypass")], options=["--timing"])
    sentence = missing(job)
    assert "by rank 1, in spite of --timing" in sentence
    assert "LD_PRELOAD was libm.so.6" in sentence


def test_a_job_ended_by_a_signal_says_that_it_lost_its_call_sites(run):
    job = run("bypass", args=["killed"], options=["--call-sites"], check=False)
    assert "No call sites came from ranks 0-1, in spite of --call-sites" in missing(job)


def test_each_launch_answers_for_what_it_was_asked(run, peerscope, tmp_path):
    command = [*MPIRUN, "-n", 2, *run.command("bypass"), "Init"]
    peerscope("run", "-o", "r", "--", *command)
    peerscope("run", "--resume", "r", "--trace", "--", *command)
    assert package.load(tmp_path / "r", job=1).missing == []
    assert "in spite of --trace" in package.load(tmp_path / "r", job=2).missing[0]


def test_without_numpy_run_still_says_that_times_are_missing(run, prefix, tmp_path):
    words = ["run", "--profile", "--", *MPIRUN, "-n", 2, *run.command("bypass"), "Init"]
    done = execute([sys.executable, "-S", prefix / "bin/peerscope", *words], tmp_path)
    assert "2 ranks stored no times" in done.stderr


def test_a_clean_job_that_the_components_refuse_is_not_called_unfinished(run, loads_component):
    disguise = run.programs.library(run.programs.find("another_version"))
    job = run("bypass", options=["--profile"], mpirun=["-x", f"LD_PRELOAD={disguise}"])
    assert "no traffic was recorded" in job.messages[-2]
    assert "recorded 2 ranks" in job.messages[-1]


@pytest.mark.parametrize("options", [[], ["--profile"]])
def test_the_loaders_reason_is_given(run, prefix, tmp_path, loads_component, options):
    shutil.copytree(prefix, tmp_path / "copy", symlinks=True)
    (tmp_path / "copy/lib/peerscope/mca_hook_peerscope.so").write_text("no library " * 20)
    words = ["run", *options, "--", *MPIRUN, "-n", 2, *run.command("bypass")]
    done = execute([tmp_path / "copy/bin/peerscope", *words], tmp_path)
    [line] = [line for line in done.stderr.splitlines() if "was recorded" in line]
    assert "invalid ELF header" in line


@pytest.fixture
def crowded(run, tmp_path, loads_component):
    """A program that uses up static TLS before MPI_Init, when it runs in tmp_path."""
    library = run.programs.library(run.programs.find("static_tls", run.sources))
    for number in range(400):
        shutil.copy(library, tmp_path / f"{number}.so")
    return [*run.command("bypass"), "crowded"]


NO_TLS = "mca_hook_peerscope.so: cannot allocate memory in static TLS block. To load it, set "


def test_a_refusal_in_the_application_alone_is_quoted_and_its_cure_works(run, crowded, tmp_path):
    job = run(crowded, folder=tmp_path)
    [message] = job.messages
    assert message.startswith("peerscope: nothing was recorded: the loader refused")
    assert not job.run_folder.exists()
    name, _, value = message.partition(NO_TLS)[2].split()[0].partition("=")
    assert run(crowded, folder=tmp_path, env={name: value}).traffic()[0, 1] == (48, 12)


def test_reports_quote_the_refusal_too(run, crowded, tmp_path):
    run(crowded, folder=tmp_path, via="env")
    with pytest.raises(package.PeerscopeError, match=NO_TLS):
        package.load(tmp_path / "run")


@pytest.mark.parametrize("options", [[], ["--profile"]])
def test_so_is_a_refusal_on_some_ranks(run, crowded, tmp_path, options):
    job = run(crowded, 1, [":", "-n", 1, crowded[0]], folder=tmp_path, options=options)
    assert NO_TLS in job.messages[-1]
    assert any(NO_TLS in caveat for caveat in job.report()["caveats"])
