import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { after, test } from 'node:test';
import { Cache, metricsType } from '../lib/index.js';
import { Redis, instances, until, unwanted } from './support.mjs';

const redis = await new Redis().start();
after(() => redis.stop());

test('metrics cover one cache or several, and leave out those that are not open', async (t) => {
  const [one, other] = [new Cache('one'), new Cache('a "name"')];
  await one.getOrLoad('key', () => 1);
  assert.match(one.namespace('lists').metrics(), /^tandem_loads_total\{cache="one"\} 1$/m);
  assert.equal(
    one.stats().loadTimes.reduce((a, b) => a + b),
    1,
  );
  const samples = (...caches) => Cache.metrics(caches).match(/^tandem_loads_total.*/gm);
  assert.deepEqual(samples(one, other, one, instances(t, redis)()), [
    'tandem_loads_total{cache="one"} 1',
    'tandem_loads_total{cache="a \\"name\\""} 0',
  ]);
  await Promise.all([one.close(), other.close()]);
  assert.equal(samples(one, other), null);
  assert.match(metricsType, /^text\/plain/);
});

const tags = ['team:8'];
const readers = {
  one: (cache, loader) => cache.getOrLoad('key', loader, { tags }),
  batch: async (cache, loader) =>
    (await cache.getManyOrLoad(['key'], () => ({ key: loader() }), { tags })).get('key'),
};

for (const [kind, read] of Object.entries(readers)) {
  test(`verification survives a failure and finds a forgotten write: ${kind}`, async (t) => {
    const lines = [];
    const log = (level, line) => level === 'error' && lines.push(line);
    const cache = instances(t, redis)({ verifyOneIn: 1, verifyGrace: 0.01, log });
    await read(cache, () => 'secret');
    await cache.flush(60);
    assert.equal((await cache.reserve('key')).value, 'secret');
    await cache.getOrLoad('key', unwanted, { skipVerify: true });
    assert.equal(await read(cache, unwanted), 'secret');
    assert.equal(cache.stats().loadErrors, 1); // no loader outlives its call
    assert.equal(cache.stats().loads, 2);
    assert.equal(await read(cache, () => 'new'), 'secret');
    await until(() => lines.length && cache.stats().mismatches);
    assert.match(lines[0], /^mismatch: .*key "key" with tags "team:8"$/);
    assert.equal(await read(cache, () => 'new'), 'new');
  });
}

test('the hook surrounds each operation', async (t) => {
  const [spans, current] = [[], new AsyncLocalStorage()];
  async function trace(operation, proceed) {
    const parent = current.getStore();
    const error = await current.run(operation.name, proceed).then(() => '', String);
    const { name, key, count, source, acknowledged } = operation;
    spans.push([parent, name, key, count, source, acknowledged, error].filter(Boolean).join(' '));
  }
  const cache = instances(t, redis)({ trace }).namespace('lists');
  assert.equal(await cache.getOrLoad('k', async () => 1), 1);
  assert.equal(await cache.get('k', { onInfo: (info) => spans.push(info.source) }), 1);
  assert.equal(cache.peek('k'), 1);
  assert.equal((await cache.getManyOrLoad(['k', 'a', 'b'].values(), () => ({}))).size, 1);
  await assert.rejects(
    cache.getOrLoad('bad', () => assert.fail(new Error('no'))),
    /no/,
  );
  await cache.set('k', 2);
  await cache.invalidate('k');
  await cache.invalidateTag('t');
  assert.deepEqual(await cache.invalidateMany([{ key: 'k' }, { tag: 't' }]), [true, true]);
  await cache.clear();
  await cache.writeGuard('k', () => {});
  await until(() => spans.at(-1).startsWith('write_guard'));
  assert.deepEqual(spans.sort(), [
    'clear 1 true',
    'get k 1 local',
    'get_many_or_load 3',
    'get_many_or_load load 2',
    'get_or_load bad 1 Error: no',
    'get_or_load k 1 loader',
    'get_or_load load bad 1 Error: no',
    'get_or_load load k 1',
    'invalidate k 1 true',
    'invalidate_many 2 true',
    'invalidate_tag t 1 true',
    'local',
    'peek k 1 local',
    'set k 1 true',
    'write_guard k 1',
  ]);
});

test('a hook that fails, or never proceeds, stops nothing', async (t) => {
  const quiet = t.mock.method(process, 'emitWarning', () => {});
  for (const trace of [
    unwanted,
    async () => unwanted(),
    (_, proceed) => void proceed(),
    () => {},
  ]) {
    const cache = new Cache('shop', null, { trace });
    assert.equal(await cache.getOrLoad('key', () => 1), 1);
    await assert.rejects(cache.getOrLoad('bad', unwanted), /a loader ran/);
    assert.equal(await cache.invalidate('key'), true);
    assert.equal(cache.peek('key'), undefined);
    await cache.close();
  }
  assert.match(quiet.mock.calls[0].arguments[0], /the trace hook failed/);
});
