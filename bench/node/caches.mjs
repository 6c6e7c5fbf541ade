// The two caches, behind one interface. For the tier 'redis' neither has an L1.
import { Cache } from '../../bindings/node/lib/index.js';
import { createBentocache } from './bento.mjs';

const TTL_SECONDS = 3600;

export async function openTandem(url, name, tier, value) {
  const localTtl = tier === 'local' ? TTL_SECONDS : 0;
  const cache = await Cache.open(name, url, { ttl: TTL_SECONDS, localTtl });
  const loader = async () => value;
  const read = (key) => cache.getOrLoad(key, loader);
  return {
    read,
    async warm(keys) {
      for (const key of keys) await read(key);
      await cache.flush();
    },
    loads: () => cache.stats().loads,
    close: () => cache.close(),
  };
}

export async function openBentocache(url, name, tier, value) {
  const cache = createBentocache(url, name, tier, TTL_SECONDS);
  let loads = 0;
  const factory = async () => (loads++, value);
  const read = (key) => cache.getOrSet({ key, factory });
  return {
    read,
    async warm(keys) {
      for (const key of keys) await read(key);
    },
    loads: () => loads,
    close: () => cache.disconnectAll(),
  };
}
