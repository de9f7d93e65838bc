"""What would happen if nodes were drained or added.

`evictions` takes the pods off, and `waiting` finds the work that might gain. `packing` places them
all in one order, and `certainty` asks whether another order could end otherwise. `limits` has what
would refuse a pod's successor, `budgets` what would refuse its eviction, and `question` the way in.
"""
