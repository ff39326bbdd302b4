// A debugger worker: it publishes each repair attempt and returns the advice that the attempt caused.

import { randomUUID } from 'node:crypto'
import {
  compatibilityPartitioner,
  Consumer,
  type Message,
  type MessagesStream,
  Producer,
  stringDeserializers,
  stringSerializers
} from '@platformatic/kafka'

export interface CheckError {
  file: string
  line: number | null
  code: string
  message: string
}

export type Advice =
  | { type: 'retry_hint'; id: string; delta: string; rebanker_previous: { hint: string } }
  | { type: 'stuck' | 'overwrite' | 'lesson'; id: string; message: string }
  | { type: 'recovered'; id: string; attempts: number }

interface Ack {
  caused_by: string
  output_ids: string[]
}

export class DebuggerWorker {
  readonly #sessionId = `debugger-${randomUUID()}`
  readonly #project: string
  readonly #prefix: string
  readonly #producer: Producer<string, string, string, string>
  readonly #consumer: Consumer<string, string, string, string>
  #stream?: MessagesStream<string, string, string, string>
  #replies?: AsyncIterator<Message<string, string, string, string>>

  constructor (broker: string, topicPrefix: string, project: string) {
    const connection = { clientId: 'debugger-worker', bootstrapBrokers: broker.split(',') }
    this.#project = project
    this.#prefix = topicPrefix
    // Java's partitioner. With any other, the processor must first move each record, which takes longer.
    this.#producer = new Producer({ ...connection, serializers: stringSerializers, partitioner: compatibilityPartitioner })
    this.#consumer = new Consumer({
      ...connection,
      groupId: `${topicPrefix}.subscribers.${this.#sessionId}`,
      deserializers: stringDeserializers
    })
  }

  /** Start at the topics' present end, which is fixed before anything is published. */
  async connect (): Promise<void> {
    const topics = [`${this.#prefix}.recommendations`, `${this.#prefix}.acks`]
    const ends = await this.#consumer.listOffsets({ topics })
    const offsets = [...ends].flatMap(([topic, list]) => list.map((offset, partition) => ({ topic, partition, offset })))
    this.#stream = await this.#consumer.consume({ topics, mode: 'manual', offsets, autocommit: false, maxWaitTime: 200 })
    this.#replies = this.#stream[Symbol.asyncIterator]()
  }

  /** `error` is what the checker said of `patch`, or null if it passed. */
  async report (patch: string, language: string, error: CheckError | null): Promise<Advice[]> {
    const eventId = randomUUID()
    const envelope = {
      session_id: this.#sessionId,
      project: this.#project,
      event_id: eventId,
      timestamp: new Date().toISOString(),
      ack: true,
      patch_data: { patched_code: patch, language },
      metadata: { rebanker_raw: error ?? { status: 'clean' } }
    }
    await this.#producer.send({
      messages: [{ topic: `${this.#prefix}.envelopes`, key: this.#project, value: JSON.stringify(envelope) }]
    })
    return this.#adviceFor(eventId)
  }

  async close (): Promise<void> {
    await this.#stream?.close()
    await Promise.all([this.#consumer.close(), this.#producer.close()])
  }

  /** The ack names the outputs to wait for. Keeping them by id drops any that is delivered twice. */
  async #adviceFor (eventId: string): Promise<Advice[]> {
    const outputs = new Map<string, Advice>()
    let ack: Ack | undefined
    while (!ack?.output_ids.every(id => outputs.has(id))) {
      const next = await this.#replies?.next()
      if (!next || next.done) throw new Error('The worker is not connected')
      if (next.value.key !== this.#sessionId) continue
      const reply: Ack | (Advice & { caused_by: string }) = JSON.parse(next.value.value)
      if (reply.caused_by !== eventId) continue
      if ('output_ids' in reply) ack = reply
      else outputs.set(reply.id, reply)
    }
    return ack.output_ids.map(id => outputs.get(id)!)
  }
}
