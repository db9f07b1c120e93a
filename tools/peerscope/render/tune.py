"""What `peerscope tune` has found, as text and JSON."""

import shlex
from collections.abc import Iterator

from peerscope.model.tuning import Trial, Tuning
from peerscope.render.blocks import Block, Note, Number, Table, Widget, known
from peerscope.render.json import SCHEMA, dump_json
from peerscope.render.text import render_text
from peerscope.wording import duration, percent, printable


def as_json(tuning: Tuning) -> str:
    best = tuning.best and known(
        **_trial_json(tuning.best.trial) | {"command": shlex.join(tuning.best.command)},
        saved_seconds=tuning.baseline.seconds - tuning.best.trial.seconds,
        error_seconds=tuning.best.error_seconds,
        rules_file=tuning.best.rules and str(tuning.best.rules),
    )
    document = known(
        schema=SCHEMA,
        baseline_seconds=tuning.baseline.seconds if tuning.baseline.runs else None,
        baseline=_trial_json(tuning.baseline),
        trials=list(map(_trial_json, tuning.trials)),
        best=best,
        notes=list(tuning.notes),
    )
    return dump_json(document)


def _trial_json(trial: Trial) -> dict[str, object]:
    return known(
        change=trial.change.title or None,
        command=shlex.join(trial.command),
        seconds=trial.seconds if trial.runs and not trial.discarded else None,
        runs=trial.runs,
        folders=list(map(str, trial.folders)),
        discarded=trial.discarded,
    )


def as_text(tuning: Tuning) -> str:
    rows = [_row(one, tuning) for one in (tuning.baseline, *tuning.trials) if tuning.trials]
    table = Table(["time", "runs", "change"], rows, text_rows=len(rows), wide=True)
    return render_text([("Trials", [table] if rows else []), ("Result", _result(tuning))])


def _row(trial: Trial, tuning: Tuning) -> list[str | Number]:
    title = trial.change.title or "none"
    if trial.discarded or not trial.runs:
        return [
            Number(""),
            Number(""),
            f"{title}: discarded, since {trial.discarded or 'it was cut short'}",
        ]
    mark = " (the best)" * bool(tuning.best and tuning.best.trial is trial)
    return [Number(duration(trial.seconds)), Number(str(len(trial.runs))), title + mark]


def _result(tuning: Tuning) -> Iterator[Block]:
    if best := tuning.best:
        before = tuning.baseline.seconds
        saved = before - best.trial.seconds
        yield Note(
            f"This saves {duration(saved)} of {duration(before)} ({percent(saved, before)}), give "
            f"or take {duration(best.error_seconds)}. From now on, use:"
        )
        yield Widget("", lines=[f"  {printable(shlex.join(best.command))}"])
    elif tuning.trials:
        yield Note("No change was faster beyond the noise.")
    yield from map(Note, tuning.notes)
