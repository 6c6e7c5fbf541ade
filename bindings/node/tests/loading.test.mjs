import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cache, Loaded } from '../lib/index.js';
import { Redis, gate, heldLoader, instances, until, unwanted } from './support.mjs';

const redis = await new Redis().start();
after(() => redis.stop());
const fresh = { fresh: true };

test('concurrent misses on two instances run one loader', async (t) => {
  const open = instances(t, redis);
  const [a, b, loader] = [open(), open(), heldLoader()];
  const reads = [a.getOrLoad('key', loader)];
  await loader.begun;
  for (let i = 0; i < 200; i++) reads.push([a, b][i % 2].getOrLoad('key', unwanted));
  await until(() => b.stats().leaseWaits);
  loader.give('value');
  assert.deepEqual(new Set(await Promise.all(reads)), new Set(['value']));
});

test('what a loader throws reaches its callers, and frees the lease', async (t) => {
  const open = instances(t, redis);
  const [a, b, loader, error] = [open(), open(), heldLoader(), new RangeError('no database')];
  const reads = [a.getOrLoad('key', loader)];
  await loader.begun;
  reads.push(a.getOrLoad('key', unwanted));
  await a.get('a call that follows the second', fresh);
  const elsewhere = b.getOrLoad('key', () => 'from b');
  await until(() => b.stats().leaseWaits);
  loader.fail(error);
  for (const { reason } of await Promise.allSettled(reads)) assert.equal(reason, error);
  assert.equal(await elsewhere, 'from b');
  assert.equal(b.stats().waitTimeouts, 0);
});

test('aborting the caller who is loading lets another load', async (t) => {
  const [cache, loader, controller] = [instances(t, redis)(), heldLoader(), new AbortController()];
  const leader = cache.getOrLoad('key', loader, { signal: controller.signal });
  const load = await loader.begun;
  const other = cache.getOrLoad('key', () => 'second');
  controller.abort('enough');
  await assert.rejects(leader, (reason) => reason === 'enough');
  assert.equal(load.signal.reason, 'enough');
  assert.equal(await other, 'second');
  loader.give('late');
  load.addTag('late');
  assert.equal(await cache.get('key'), 'second');
});

test('aborting a waiter leaves the load alone', async (t) => {
  const [cache, loader, kept] = [instances(t, redis)(), heldLoader(), new AbortController()];
  const leader = cache.getOrLoad('key', loader, { signal: kept.signal });
  await loader.begun;
  const timed = AbortSignal.timeout(5);
  await assert.rejects(cache.getOrLoad('key', unwanted, { signal: timed }), {
    name: 'TimeoutError',
  });
  loader.give('value');
  assert.equal(await leader, 'value');
  assert.equal(getEventListeners(kept.signal, 'abort').length, 0);
  await assert.rejects(cache.get('key', { signal: AbortSignal.abort() }), { name: 'AbortError' });
});

test('a read is aborted while its cache is still opening', async (t) => {
  const stalled = await new Redis().start();
  stalled.freeze();
  const cache = instances(t, stalled)();
  t.after(() => stalled.stop());
  const [controller, { signal: unused }] = [new AbortController(), new AbortController()];
  const { signal } = controller;
  const reads = [
    cache.namespace('view').get('key', { signal }),
    cache.getMany(['key'], { signal }),
  ];
  const patient = cache.getOrLoad('key', () => 1, { signal: unused });
  controller.abort();
  reads.push(cache.getOrLoad('key', unwanted, { signal }));
  const aborted = Promise.all(reads.map((read) => assert.rejects(read, { name: 'AbortError' })));
  const first = await Promise.race([cache.ready().then(() => 'open'), aborted.then(() => 'abort')]);
  stalled.thaw();
  assert.equal(first, 'abort');
  assert.equal(await patient, 1);
  assert.deepEqual(getEventListeners(unused, 'abort'), []);
});

test('a loader that never ends holds others only for waitTimeout', async (t) => {
  const [cache, loader] = [instances(t, redis)(), heldLoader()];
  const stuck = assert.rejects(cache.getOrLoad('key', loader), { code: 'CLOSED' });
  const load = await loader.begun;
  assert.equal(await cache.getOrLoad('key', () => 'own', { waitTimeout: 0.02 }), 'own');
  await cache.close();
  await stuck;
  assert.ok(load.signal.aborted);
});

test('a value that is invalidated while it loads is not kept', async (t) => {
  const [cache, loader] = [instances(t, redis)(), heldLoader()];
  const first = cache.getOrLoad('key', loader);
  await loader.begun;
  await cache.invalidateTag('late');
  loader.give(new Loaded('v1', { tags: ['late'] }));
  assert.equal(await first, 'v1');
  assert.equal(await cache.getOrLoad('key', () => 'v2'), 'v2');
});

test('a read inside a loader is tracked across awaits, and only there', async (t) => {
  const cache = instances(t, redis)();
  const prices = cache.namespace('prices');
  const page = (id) =>
    cache.getOrLoad(`page:${id}`, async () => {
      await sleep(1);
      assert.equal(prices.peek(id), undefined);
      return `costs ${await prices.getOrLoad(id, () => 5, { tags: [id] })}`;
    });
  const changes = [
    () => prices.invalidate('a'),
    () => cache.invalidateTag('a'),
    () => prices.set('a', 5),
  ];
  for (const change of changes) {
    await Promise.all([page('a'), page('b')]);
    await cache.flush();
    await change();
    assert.deepEqual([...(await cache.getMany(['page:a', 'page:b'])).keys()], ['page:b']);
  }
});

test('a thenable that runs when awaited is tracked too', async () => {
  const cache = new Cache('alone');
  await cache.getOrLoad('page', () => ({
    then: (give) => give(cache.getOrLoad('price', () => 5)),
  }));
  await cache.invalidate('price');
  assert.equal(await cache.get('page'), undefined);
});

test('outer stands in for a context that was lost', async () => {
  const [cache, loader] = [new Cache('alone'), heldLoader()];
  const page = cache.getOrLoad('page', loader);
  loader.give(await cache.getOrLoad('price', () => 5, { outer: await loader.begun }));
  await page;
  await cache.getOrLoad('apart', () => cache.get('price', { outer: null }));
  await cache.invalidate('price');
  assert.deepEqual([cache.peek('page'), cache.peek('apart')], [undefined, 5]);
});

test('work that outlives its loader belongs to no load', async () => {
  const [cache, later, other] = [new Cache('alone'), gate(), heldLoader()];
  let straggler;
  await cache.getOrLoad('first', () => {
    straggler = later.promise.then(() => cache.getOrLoad('first', unwanted));
    return 1;
  });
  const second = cache.getOrLoad('second', other);
  await other.begun;
  later.open();
  assert.equal(await straggler, 1);
  other.give(2);
  await second;
  await cache.invalidate('first');
  assert.equal(cache.peek('second'), 2);
});

test("a loader runs in its caller's async context", async (t) => {
  const [cache, request] = [instances(t, redis)(), new AsyncLocalStorage()];
  const read = (id) => request.run(id, () => cache.getOrLoad(id, () => request.getStore()));
  assert.deepEqual(await Promise.all([read('a'), read('b')]), ['a', 'b']);
});

test('loaders nest 32 deep, and cannot ask for their own key', async (t) => {
  const cache = instances(t, redis)({ maxConcurrentLoads: 1 });
  const dive = (name, left) =>
    cache.getOrLoad(`${name}${left}`, () => (left > 1 ? dive(name, left - 1) : 'floor'));
  assert.equal(await dive('a', 32), 'floor');
  await assert.rejects(dive('b', 33), { code: 'LIMIT' });
  await assert.rejects(
    cache.getOrLoad('me', () => cache.getOrLoad('me', unwanted)),
    { code: 'CYCLE' },
  );
});

test('two loaders that ask for each other end', async (t) => {
  const [cache, both] = [instances(t, redis)({ waitTimeout: 0.05 }), gate()];
  let begun = 0;
  const read = (key, other) =>
    cache.getOrLoad(key, async () => {
      if (++begun === 2) both.open();
      await both.promise;
      return read(other, key);
    });
  for (const { reason } of await Promise.allSettled([read('a', 'b'), read('b', 'a')])) {
    assert.equal(reason.code, 'CYCLE');
  }
});

test('an expired value is served while its refresh runs', async (t) => {
  const [cache, loader] = [instances(t, redis)({ staleTtl: 300 }), heldLoader()];
  await cache.getOrLoad('key', () => new Loaded('old', { ttl: 0.01 }));
  await cache.flush();
  let expired;
  const onInfo = (info) => ({ expired } = info);
  await until(async () => (await cache.get('key', { onInfo })) && expired);
  assert.deepEqual(await cache.reserve('key', { staleTtl: 300 }), { hit: true, value: 'old' });
  let isRefreshing = false;
  loader.begun.then(() => (isRefreshing = true));
  await until(
    async () => (assert.equal(await cache.getOrLoad('key', loader), 'old'), isRefreshing),
  );
  loader.give('new');
  await until(async () => (await cache.get('key')) === 'new');
});

test('a batch loads its misses in one call', async (t) => {
  const cache = instances(t, redis)();
  const binary = Buffer.from([255]);
  await cache.getOrLoad('held', () => 0);
  const keys = ['a', 'held', 'constructor', binary, 'a'];
  const found = await cache.getManyOrLoad(keys, async (missing, loads) => {
    assert.deepEqual(new Set(missing), new Set(['a', 'constructor', binary]));
    loads[missing.indexOf(binary)].addTag('binary');
    return new Map([
      ['a', new Loaded([1], { tags: ['t'] })],
      [binary, ''],
    ]);
  });
  assert.deepEqual(
    [...found],
    [
      ['a', [1]],
      ['held', 0],
      [binary, ''],
    ],
  );
  assert.deepEqual(await cache.getManyOrLoad(keys, unwanted), found);
  await cache.invalidateMany([{ tag: 't' }, { tag: 'binary' }]);
  assert.deepEqual([...(await cache.getMany(keys)).keys()], ['held']);
  assert.deepEqual(await cache.getManyOrLoad([], unwanted), new Map());
  assert.deepEqual(await cache.getManyOrLoad(['toString'], () => ({})), new Map());
});

test('a batch fails, and is aborted, like one key', async (t) => {
  const [cache, loader, controller] = [instances(t, redis)(), heldLoader(), new AbortController()];
  await assert.rejects(cache.getManyOrLoad(['a', 'b'], unwanted), /should be cached/);
  await assert.rejects(
    cache.getManyOrLoad(['a'], () => [1]),
    /Map or an object/,
  );
  await assert.rejects(
    cache.getManyOrLoad(['a', 'b'], () => ({ a: 1, b: 1n })),
    /bigint/,
  );
  assert.equal(await cache.get('a'), 1);
  await assert.rejects(cache.getMany(['c', 'k'.repeat(5000)]), { code: 'LIMIT' });
  const batch = cache.getManyOrLoad(['c', 'd'], loader, { signal: controller.signal });
  await loader.begun;
  controller.abort();
  await assert.rejects(batch, { name: 'AbortError' });
  assert.equal(await cache.getOrLoad('c', () => 3), 3);
});

test('a reservation is filled, overtaken or cancelled', async (t) => {
  const cache = instances(t, redis)();
  await (await cache.reserve('key')).cancel();
  const overtaken = await cache.reserve('key');
  await cache.invalidate('key');
  assert.equal(await overtaken.fill('v1'), 'v1');
  assert.equal(await (await cache.reserve('key')).fill('v2'), 'v2');
  assert.deepEqual(await cache.reserve('key'), { hit: true, value: 'v2' });
});
