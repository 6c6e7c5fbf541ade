// For each key on standard input, prints "SOURCE FORMAT HEX" or "miss". See writer.py.
import { createInterface } from 'node:readline';
import { Cache } from '../../bindings/node/lib/index.js';

const patient = { redisTimeout: 300, maxStaleness: 300, localTtl: 300 };
const cache = new Cache('languages', process.argv.at(-1), patient);

/** By the type that arrived, so that a value of the wrong type shows. */
function describe(value) {
  if (Buffer.isBuffer(value)) return `bytes ${value.toString('hex')}`;
  const [format, text] =
    typeof value === 'string' ? ['text', value] : ['json', JSON.stringify(value)];
  return `${format} ${Buffer.from(text).toString('hex')}`;
}

for await (const key of createInterface({ input: process.stdin })) {
  let source;
  const value = await cache.get(key, { onInfo: (info) => ({ source } = info) });
  console.log(value === undefined ? 'miss' : `${source} ${describe(value)}`);
}
