"""Guards against the ways in which stock Faust loses data. All use of private parts is in this package.

Faust keeps the group membership, the assignment of partitions, the agents and the RocksDB table.
These parts of it are replaced:

  Stock Faust                                        Here
  -------------------------------------------------  --------------------------------------------------
  commits offsets after a flush that gives up in     never commits; `partition.Partition` commits state
  100 ms, past rejected sends and past exceptions    and offsets in one transaction, after the outputs
  lets a worker that lost a partition write on       `changelog.Changelog` fences it
  resumes partitions before it seeks them            `consumer_thread`: a partition is paused until it
                                                     is restored, and sought by the call that fetches it
  trusts any local files, and hangs on a changelog   `tables`: recovery is `ownership.Ownership`, which
  that ends in a transaction marker                  checks that the files are of this changelog
  reads aborted transactions                         `consumer_thread`: reads only committed records
  makes several tasks for each record                `consumer`: one event for each fetch of a topic
  expires windows from a heap lost at restart        no Faust windows; `Partition` sweeps RocksDB

`batches` mends three faults of aiokafka. The versions of Faust, mode and aiokafka are pinned, and
tests/processor/test_guards.py fails when the code that these guards rely on changes.
"""

import logging

# A subclass of one of Faust's services would otherwise narrate under Loopwatch's name.
FAUST_LOG = logging.getLogger("faust")
