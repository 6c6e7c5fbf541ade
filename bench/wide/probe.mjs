// The probe in Node. See probes.py.
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { Cache } from '../../bindings/node/lib/index.js';

const [url, budget] = process.argv.slice(2);
const cache = await Cache.open('wide', url || null, { localMaxBytes: +budget, localTtl: 300 });

function callFor(verb, size, tagCount, batch, paceNs) {
  const value = Buffer.alloc(size);
  const options = { tags: Array.from({ length: tagCount }, (_, i) => `tag:${i}`) };
  const loadAll = (missing) => new Map(missing.map((key) => [key, value]));
  if (verb === 'read' && batch > 1) return (keys) => cache.getManyOrLoad(keys, loadAll, options);
  return {
    read: ([key]) => cache.getOrLoad(key, () => value, options),
    set: ([key]) => cache.set(key, value, options),
    invalidate: (keys) => cache.invalidateMany(keys.map((key) => ({ key }))),
    idle: () => setTimeout(paceNs / 1e6),
  }[verb];
}

async function run(verb, [calls, keys, first, keySize, size, , tags, batch, threads, , paceNs]) {
  const name = (i) => (first + i).toString(16).padStart(8, '0').padStart(keySize, 'k');
  const batches = Array.from({ length: Math.min(calls, keys / batch) }, (_, number) =>
    Array.from({ length: batch }, (__, i) => name(number * batch + i)),
  );
  const call = callFor(verb, size, tags, batch, paceNs);
  const times = new Float64Array(calls);
  const runShare = async (_, index) => {
    for (let i = index; i < calls; i += threads) {
      times[i] = -performance.now();
      await call(batches[i % batches.length]);
      times[i] += performance.now();
    }
  };

  const [began, cpu] = [performance.now(), process.cpuUsage()];
  await Promise.all(Array.from({ length: threads }, runShare));
  await cache.flush(60);
  const [ms, { user, system }] = [performance.now() - began, process.cpuUsage(cpu)];
  const answer = { ns: ms * 1e6, cpu_ns: (user + system) * 1e3 };
  answer.p99_ns = times.sort()[Math.floor(calls * 0.99)] * 1e6;
  for (const [stat, count] of Object.entries(cache.stats()))
    if (typeof count === 'number') answer[stat.replace(/[A-Z]/g, '_$&').toLowerCase()] = count;
  return answer;
}

for await (const line of createInterface(process.stdin)) {
  const [verb, ...numbers] = line.split(' ');
  console.log(JSON.stringify(await run(verb, numbers.map(Number))));
}
await cache.close();
