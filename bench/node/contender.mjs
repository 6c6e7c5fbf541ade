// bentocache as a contender: see ../peers/contender.py.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { createBentocache } from './bento.mjs';

const NEW = 'n'.repeat(100);
const OLD = 'o'.repeat(100);

const instances = [];
let lines = [];

const since = (began) => Math.round((performance.now() - began) * 1e6);
const invalidate = ({ cache }, key) => cache.delete({ key });
const read = ({ cache, tags, load }, key, factory = load) => cache.getOrSet({ key, factory, tags });

const commands = {
  async open(address, name, tag) {
    const instance = {
      cache: createBentocache(`redis://${address}`, name, 'local', 300),
      tags: tag === '-' ? undefined : [tag],
      loads: 0,
      load: async () => (instance.loads++, NEW),
    };
    instances.push(instance);
    await instance.cache.has({ key: 'connect' });
    await setTimeout(200); // nothing tells when its bus has subscribed
  },

  script(path) {
    const ids = readFileSync(path, 'latin1').trim().split('\n').map(Number);
    lines = ids.map((id) => ({ key: `user:${Math.abs(id)}`, act: id > 0 ? read : invalidate }));
  },

  async run(index, first, count, callers) {
    const instance = instances[index];
    let next = first;
    const call = async () => {
      while (next < first + count) {
        const { key, act } = lines[next++];
        await act(instance, key);
      }
    };
    instance.loads = 0;
    const began = performance.now();
    await Promise.all(Array.from({ length: callers }, call));
    return [since(began), instance.loads];
  },

  async drop(index) {
    const began = performance.now();
    await instances[index].cache.deleteByTag({ tags: instances[index].tags });
    return [since(began)];
  },

  async plant(first, count, race) {
    for (const { key } of lines.slice(first, first + count)) {
      await read(
        instances[1],
        key,
        async () => (race && (await invalidate(instances[0], key)), OLD),
      );
    }
  },

  async stale(first, count) {
    let stale = 0;
    for (const { key } of lines.slice(first, first + count)) {
      stale += (await read(instances[1], key)) === OLD;
    }
    return [stale];
  },

  async delay(line, most) {
    const began = performance.now();
    await invalidate(instances[0], lines[line].key);
    for (; ; await setImmediate()) {
      const elapsed = since(began);
      if ((await read(instances[1], lines[line].key)) === NEW || elapsed > most) return [elapsed];
    }
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...words] = line.split(' ');
  const answer = await commands[name](...words.map((word) => (isNaN(word) ? word : Number(word))));
  console.log((answer ?? []).join(' '));
}
process.exit();
