"""The checkpoint engine. It knows Kafka and RocksDB, and nothing of Faust.

`worker` opens each assigned `partition`, whose records go through the `handler`. Outputs leave by the
`outbox`. Changes wait in the `store` until a checkpoint commits them to the `changelog`.
After a crash, the records that may have caused it are processed in `isolation`.
"""
