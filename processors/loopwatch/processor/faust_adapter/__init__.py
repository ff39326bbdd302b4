"""Runs the engine inside Faust. Nothing else imports Faust or uses its private parts.

Faust keeps the group membership, the assignment of partitions, the agents and the RocksDB table.
These parts of it can lose data, so the engine replaces them:

  Stock Faust                                        Here
  -------------------------------------------------  --------------------------------------------------
  commits offsets after a flush that gives up in     never commits; `Partition` commits state and
  100 ms, past rejected sends and past exceptions    offsets in one transaction, after the outputs
  lets a worker that lost a partition write on       `Changelog` fences it
  resumes partitions before it seeks them            a partition is paused until it is restored, and
                                                     sought by the call that fetches it
  trusts any local files, and hangs on a changelog   `Worker` restores, and checks that the files are
  that ends in a transaction marker                  of this changelog
  reads aborted transactions                         reads only committed records
  makes several tasks for each record                one event for each fetch of a topic
  expires windows from a heap lost at restart        no Faust windows; `Partition` sweeps RocksDB

`batches` mends three faults of aiokafka. The versions of Faust, mode and aiokafka are pinned, and
tests/processor/test_guards.py fails when the code that this package relies on changes.
"""

import logging

# A subclass of one of Faust's services would otherwise narrate under Loopwatch's name.
FAUST_LOG = logging.getLogger("faust")
