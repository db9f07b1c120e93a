"""What a job did, whatever format it was read from."""

from peerscope.model.amounts import KINDS, SENT_KINDS, Amount, Entry, Kind
from peerscope.model.job import Job, Launch
from peerscope.model.record import Record
from peerscope.model.traffic import Pairs, Traffic, Value
from peerscope.snapshots import MAX_RANKS

__all__ = [
    "KINDS",
    "MAX_RANKS",
    "SENT_KINDS",
    "Amount",
    "Entry",
    "Job",
    "Kind",
    "Launch",
    "Pairs",
    "Record",
    "Traffic",
    "Value",
]
