"""Takes out of an index of version 1 what may have come from a command line's arguments.

That version took an interpreter's inline code, or the value of one of its options, for the name of
a script. It also kept the name of the file that a job used most.
"""

import re
import sqlite3

from peerscope.model.site import UNKNOWN_APPLICATION

# The commands are gone with the runs, so only a name's looks can tell.
_LIKE_A_FILE = re.compile(r"(?![\d.]+$|auto$)[\w.+-]+")
_FILE_IN_A_SENTENCE = re.compile(
    r", mostly on .*?(?=(; ranks? [\d, -]+( and [\d,]+ more)? all spent at least half as long)?"
    r"\. (The calls move|Write or read less)|$)"
)


def clean_version_1(index: sqlite3.Connection) -> None:
    """Within a transaction. The days are left to be summed, and the runs to be read again."""
    names = [name for (name,) in index.execute("SELECT DISTINCT application FROM jobs")]
    index.executemany(
        "UPDATE jobs SET application = ? WHERE application = ?",
        [(UNKNOWN_APPLICATION, name) for name in names if not _LIKE_A_FILE.fullmatch(name)],
    )
    index.create_function("without_file", 1, lambda text: _FILE_IN_A_SENTENCE.sub("", text, 1))
    index.execute("UPDATE causes SET sentence = without_file(sentence) WHERE code = 'file-io'")
    for table in ("totals", "cause_totals"):
        index.execute(f"DELETE FROM {table} WHERE grouping = 'application'")
    index.execute("UPDATE jobs SET signature = '' WHERE file NOT NULL")
    index.execute("UPDATE skipped SET signature = '' WHERE launch NOT NULL")
    index.execute("UPDATE days SET changed = NULL, is_summed = 0")
