// Checks four attempts at a function for real, and prints the advice on each as JSON Lines.
// With `loopwatch up` going: npm install && npm run build && npm start [HOST:PORT]

import { runInNewContext } from 'node:vm'
import { type CheckError, DebuggerWorker } from './worker.js'

const FILE = 'tax.js'
const BODIES = ['price * rate', 'rate * price', 'Math.round(price * rate)', 'price * 0.2']

function check (source: string): CheckError | null {
  try {
    runInNewContext(source, {}, { filename: FILE })
    return null
  } catch (thrown) {
    const { name, message, stack } = thrown as Error
    const line = stack?.match(/tax\.js:(\d+)/)?.[1]
    return { file: FILE, line: line ? Number(line) : null, code: name, message }
  }
}

const [broker = '127.0.0.1:9092', topicPrefix = 'loopwatch'] = process.argv.slice(2)
const worker = new DebuggerWorker(broker, topicPrefix, 'examples')
try {
  await worker.connect()
  for (const body of BODIES) {
    const patch = `function tax (price) {\n  return ${body}\n}\ntax(100)\n`
    for (const advice of await worker.report(patch, 'javascript', check(patch))) {
      console.log(JSON.stringify(advice))
    }
  }
} finally {
  await worker.close()
}
