import { BentoCache, bentostore } from 'bentocache';
import { memoryDriver } from 'bentocache/drivers/memory';
import { redisBusDriver, redisDriver } from 'bentocache/drivers/redis';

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
