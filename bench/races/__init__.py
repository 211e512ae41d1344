"""Races against other libraries, and the pages that report them. `scripts/race` runs this package.

`catalog` lists the races. A *heat* is one race under one setting, in a process of its own, and yields a result for each
row. Only the races' own modules import NumPy, convolo or a peer.
"""
