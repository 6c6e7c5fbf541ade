// The two caches, behind one interface. For the tier 'redis' neither has an L1.
import { BentoCache, bentostore } from 'bentocache';
import { memoryDriver } from 'bentocache/drivers/memory';
import { redisBusDriver, redisDriver } from 'bentocache/drivers/redis';
import { Cache } from '../../bindings/node/lib/index.js';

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

/** As its documentation advises for several instances: memory, Redis and a bus. */
export function createBentocache(url, name, tier, ttlSeconds) {
  const { hostname: host, port } = new URL(url);
  const connection = { host, port: Number(port) };
  const store = bentostore().useL2Layer(redisDriver({ connection }));
  if (tier === 'local') {
    store
      .useL1Layer(memoryDriver({ maxSize: '64mb', maxItems: 200_000 }))
      .useBus(redisBusDriver({ connection }));
  }
  return new BentoCache({
    default: 'store',
    prefix: `bento-${name}`,
    ttl: ttlSeconds * 1000,
    stores: { store },
  });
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
