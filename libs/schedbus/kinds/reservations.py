"""The kind that records held room."""

from schedbus.kinds.kind import Kind
from schedbus.model.reservations import LABEL, LEASES, WORKLOAD_ANNOTATION, Lease

RESERVATION = Kind(
    "reservation",
    LEASES,
    Lease,
    annotations=(WORKLOAD_ANNOTATION,),
    label_selector=LABEL,
    marks_each_batch=True,
)
