// Measures the Node binding beside bentocache. Usage: main.mjs --url URL. See docs/node.md.
import { parseArgs } from 'node:util';
import { openBentocache, openTandem } from './caches.mjs';

const ROUNDS = 21;
const KEYS = Array.from({ length: 1000 }, (_, id) => `user:${id}`);

const text = 'x'.repeat(100);
const object = {
  id: 12345,
  name: 'Ada Lovelace',
  email: 'ada@example.com',
  active: true,
  roles: ['admin', 'editor', 'viewer'],
  orders: Array.from({ length: 10 }, (_, i) => ({
    id: 1000 + i,
    sku: `SKU-00${i}`,
    title: `Product number ${i}`,
    price: 19.5 + i,
    shipped: i % 2 === 0,
  })),
};

const ROWS = [
  { work: 'L1 hit, awaited', tier: 'local', inFlight: 1, reads: 20_000, textTarget: 8 },
  { work: '64 L2 hits in flight', tier: 'redis', inFlight: 64, reads: 6400, textTarget: 3 },
];
const JSON_TARGET = 2;

/** Microseconds for each read. */
async function time(read, { inFlight, reads }) {
  let next = 0;
  const reader = async () => {
    while (next < reads) await read(KEYS[next++ % KEYS.length]);
  };
  const began = performance.now();
  await Promise.all(Array.from({ length: inFlight }, reader));
  return ((performance.now() - began) * 1000) / reads;
}

const quantile = (samples, part) =>
  samples.toSorted((a, b) => a - b)[Math.floor(samples.length * part)];

async function measure(url, row, value, name) {
  const caches = await Promise.all(
    [openTandem, openBentocache].map((open) => open(url, name, row.tier, value)),
  );
  for (const cache of caches) {
    await cache.warm(KEYS);
    await time(cache.read, row);
  }
  const times = caches.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const i of round % 2 ? [0, 1] : [1, 0]) times[i].push(await time(caches[i].read, row));
  }
  for (const cache of caches) {
    if (cache.loads() !== KEYS.length) throw new Error(`${row.work}: a read ran its loader`);
    await cache.close();
  }
  return times;
}

function report(row, kind, target, [ours, theirs]) {
  const show = (times) => {
    const us = quantile(times, 0.5);
    return row.inFlight > 1 ? `${Math.round(1000 / us)} k/s` : `${us.toFixed(2)} µs`;
  };
  const ratios = ours.map((us, round) => theirs[round] / us);
  const [low, ratio, high] = [0.25, 0.5, 0.75].map((part) => quantile(ratios, part));
  console.log(
    `Node ${row.work}, ${kind}`.padEnd(42) +
      `${show(ours).padStart(9)}  bentocache ${show(theirs).padStart(9)}  ` +
      `${ratio.toFixed(1)}x (${low.toFixed(1)} to ${high.toFixed(1)})  ` +
      `at least ${target}x: ${ratio >= target ? 'met' : 'MISSED'}`,
  );
}

const { url } = parseArgs({ options: { url: { type: 'string' } } }).values;
for (const row of ROWS) {
  report(row, '100 B text', row.textTarget, await measure(url, row, text, `${row.tier}-text`));
  report(row, '1 KB JSON', JSON_TARGET, await measure(url, row, object, `${row.tier}-json`));
}
