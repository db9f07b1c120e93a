"""What the reader and the writer of .prof files share. docs/prof-files.md gives the format."""

from peerscope.model.tables import Flow

# In the order of COLLECTIVE_FLOWS.
PATTERNS = (b"O2A", b"A2O", b"A2A")
# A C line does not tell its pattern, so it stays at the rank that recorded it.
FLOW_OF_LETTER = {
    "E": Flow.USER,
    "I": Flow.INTERNAL,
    "S": Flow.RMA_SENT,
    "R": Flow.RMA_FETCHED,
    "C": Flow.ALL_TO_ALL,
}
ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}
