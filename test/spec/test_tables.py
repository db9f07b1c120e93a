"""spec/ and what is made from it. Expected values are those of format 1 and of the standard."""

import struct
from pathlib import Path

import numpy as np
import pytest

from peerscope.spec import manual, options, stored
from peerscope.spec.routines import routine_named

PAGES = {path.name: path.read_text() for path in Path(__file__).parents[2].glob("docs/**/*.md")}
ROW_BYTES = {3: 24, 4: 32, 5: 32, 6: 16, 16: 48, 17: 32, 18: 64, 19: 40, 20: 40, 21: 16}
ROW_BYTES |= {22: 32, 23: 64, 24: 40, 25: 16, 26: 80, 27: 48, 32: 64, 33: 56}


def test_the_manual_is_up_to_date():
    stale = [name for name, page in PAGES.items() if manual.refreshed(page) != page]
    assert not stale, "run: python3 -m spec.generate manual"


def test_the_manual_has_every_option():
    rows = "\n".join(PAGES.values())
    wanted = [f"| `{option.parameter}` |" for option in options.OPTIONS]
    assert [row for row in wanted if row not in rows] == []


def test_a_stale_table_is_replaced():
    page = "<!-- spec: numbers Event -->\n| old |\n\n| another table |\n"
    assert "| old |" not in manual.refreshed(page)
    assert manual.refreshed(page).endswith("| 7 | `abort` |\n\n| another table |\n")


def test_the_rows_of_format_1_keep_their_sizes():
    sizes = {each.number: each.struct.size for each in stored.SECTIONS.values()}
    assert {number: sizes[number] for number in ROW_BYTES} == ROW_BYTES
    assert [stored.HEADERS[name].struct.size for name in ("snapshot", "chunk")] == [48, 40]


def test_numpy_reads_a_row():
    row = np.frombuffer(struct.pack("<QiHH", 5, -16, 1, 40000), stored.SECTIONS["sizes"].dtype)
    assert [row[name][0] for name in ("messages", "peer", "kind", "bucket")] == [5, -16, 1, 40000]


@pytest.mark.parametrize(
    ("read", "text", "fault"),
    [
        (stored.read, "[headers]\n[sections]\n1 a | | |\n1 b | | |", "`1 b` is taken"),
        (stored.read, "[headers]\n[sections]\n1 a | A | | u32 b, f32 c", "starts at `f32 c`"),
        (options.read, "[peerscope]\na | switch | flag shin | help", "unknown trait shin"),
    ],
)
def test_a_bad_row_is_refused(read, text, fault):
    with pytest.raises(ValueError, match=fault):
        read(text)


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("MPI_Iscatterv", ("collective", "one_to_all", "Scatterv", "nonblocking")),
        ("MPIX_Reduce_init", ("collective", "all_to_one", "Reduce", "persistent")),
        ("MPI_Ineighbor_alltoall", ("neighbour", "neighbours", "Neighbor_alltoall", "nonblocking")),
        ("MPI_Psend_init", ("partitioned", "none", "Psend_init", "persistent")),
        ("MPI_Comm_rank", ("other", "none", "Comm_rank", "blocking")),
    ],
)
def test_a_routines_meaning(name, meaning):
    routine = routine_named(name)
    assert (routine.family, routine.pattern, routine.base, routine.form) == meaning
