"""A strict reader of .prof files: any line that the format does not allow is an error."""

import re
from dataclasses import dataclass, field

from support.traffic import Amount, Traffic

AMOUNT = r"(\d+) bytes\t(\d+) msgs sent"
HISTOGRAM = r"(?:\t\d+(?:,\d+){65})?"
PAIR = r"\t\d+\t\d+\t\d+ bytes\t\d+ msgs sent"
OPERATIONS = r"\t\d+\t\d+ bytes\t\d+ msgs sent\n"
GRAMMAR = re.compile(
    rf"# POINT TO POINT\n(?:[EI]{PAIR}{HISTOGRAM}\n)*"
    rf"# OSC\n(?:[SR]{PAIR}\n)*"
    rf"# COLLECTIVES\n(?:C{PAIR}\n)*"
    rf"(?:D\t[^\t\n]*\tprocs: \d+(?:,\d+)*\nO2A{OPERATIONS}A2O{OPERATIONS}A2A{OPERATIONS})*"
)


@dataclass
class Record:
    """A D line and the three lines after it."""

    name: str
    procs: list[int]
    rank: int
    operations: dict[str, Amount]


@dataclass
class Prof:
    """The lines of some ranks' files: prof["E"][0, 1] is an Amount."""

    lines: dict[str, Traffic] = field(default_factory=lambda: {k: Traffic() for k in "EISRC"})
    histograms: dict[tuple[str, int, int], list[int]] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)

    def __getitem__(self, letter):
        return self.lines[letter]

    def named(self, name, rank):
        return [r for r in self.records if (r.name, r.rank) == (name, rank)]

    def add(self, text):
        assert GRAMMAR.fullmatch(text), f"not a .prof file:\n{text}"
        for line in re.finditer(rf"^([EISRC])\t(\d+)\t(\d+)\t{AMOUNT}\t?(.*)", text, re.M):
            source, peer, size, messages = map(int, line.groups()[1:5])
            assert (source, peer) not in self[line[1]], f"repeated line: {line[0]}"
            assert messages, f"line without traffic: {line[0]}"
            self[line[1]].add((source, peer), size, messages)
            if line[6]:
                self.histograms[line[1], source, peer] = [int(n) for n in line[6].split(",")]
        for name, procs, block in re.findall(r"^D\t(.*)\tprocs: (.*)\n((?:.*\n){3})", text, re.M):
            rows = re.findall(rf"(\w+)\t(\d+)\t{AMOUNT}", block)
            (rank,) = {int(row[1]) for row in rows}
            operations = {row[0]: Amount(int(row[2]), int(row[3])) for row in rows}
            self.records.append(Record(name, [int(p) for p in procs.split(",")], rank, operations))


def read_prof(prefix, ranks):
    prof = Prof()
    for rank in range(ranks):
        prof.add(prefix.with_name(f"{prefix.name}.{rank}.prof").read_bytes().decode())
    return prof
