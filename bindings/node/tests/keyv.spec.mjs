// Keyv's published suite for adapters, which needs Vitest; and what this store adds.
import keyvTestSuite from '@keyv/test-suite';
import Keyv from 'keyv';
import * as vitest from 'vitest';
import { Cache, KeyvTandem } from '../lib/index.js';
import { PATIENT, Redis } from './support.mjs';

const redis = await new Redis().start();
const cache = await Cache.open('keyv', redis.url, PATIENT);
vitest.afterAll(() => cache.close().then(() => redis.stop()));
vitest.vi.setConfig({ testTimeout: 60_000, hookTimeout: 60_000 });

// Some of the suite's cases race a TTL of 100 ms, which a busy machine can lose.
const it = (name, body) => vitest.it(name, { retry: 5 }, body);
keyvTestSuite({ ...vitest, it, test: it }, Keyv, () => new KeyvTandem(cache));

vitest.it("tags reach Keyv's values, and its clear spares the cache's own", async () => {
  const keyv = new Keyv({ store: new KeyvTandem(cache, { tags: (key) => [key] }) });
  await Promise.all([keyv.set('a', 1), keyv.set('b', 2), cache.set('own', 3)]);
  await cache.invalidateTag('keyv:a');
  vitest.expect(await keyv.get(['a', 'b'])).toEqual([undefined, 2]);
  await keyv.clear();
  vitest.expect([await keyv.get('b'), await cache.get('own')]).toEqual([undefined, 3]);
});
