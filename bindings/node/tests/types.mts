// Only compiled: the declarations infer what they should, and refuse what they should.
import Keyv from 'keyv';
import { Cache, KeyvTandem, Loaded } from '../lib/index.js';

await using cache = new Cache('shop', 'redis://127.0.0.1:6379', { ttl: 60 });

export const name: string = await cache.getOrLoad('user:1', async (load) => load.key);
export const count: number = await cache.getOrLoad('count', () => new Loaded(1, { tags: ['a'] }));
export const rows: Map<string, number> = await cache.getManyOrLoad(
  ['a'],
  async (keys) => new Map(keys.map((key) => [key, 1])),
);
export const keyv = new Keyv({ store: new KeyvTandem(cache) });

// @ts-expect-error A loader that may find nothing makes the result optional.
export const row: number = await cache.getOrLoad('row', async () => rows.get('a'));
// @ts-expect-error A version is for writes.
await cache.get('key', { version: 1 });
