// The `trace` hook. A cache that has one gets methods of its own, so that no other pays for it.
'use strict';

/** @import * as api from './index' */
/** @import { Instance } from './instance' */
/** @typedef {(...args: any[]) => any} Method */

/**
 * Runs `work` exactly once and gives its outcome, whatever the hook does: one that fails must not
 * stop an invalidation.
 * @template T @param {Instance} instance @param {api.Operation['name']} name
 * @param {unknown[]} keys @param {(operation: api.Operation) => T} work @returns {T}
 */
function span(instance, name, keys, work) {
  const key = /** @type {api.Key | undefined} */ (keys.length === 1 ? keys[0] : undefined);
  const operation = { name, cache: instance.name, key, count: keys.length };
  /** @type {{ value: T } | { error: unknown } | undefined} */
  let outcome;
  const settle = () => {
    try {
      return (outcome ??= { value: work(operation) });
    } catch (error) {
      return (outcome = { error });
    }
  };
  const proceed = () => {
    const promise = (async () => unwrap(settle()))();
    promise.catch(() => {}); // the hook need not handle it
    return promise;
  };
  try {
    // What the operation throws comes back through the hook, and is its caller's to handle.
    Promise.resolve(instance.trace?.(operation, proceed)).catch(async (error) => {
      if (
        await proceed().then(
          () => true,
          (own) => own !== error,
        )
      )
        warn(error);
    });
  } catch (error) {
    warn(error);
  }
  return unwrap(settle());
}

/** @template T @param {{ value: T } | { error: unknown }} outcome */
function unwrap(outcome) {
  if ('error' in outcome) throw outcome.error;
  return outcome.value;
}

/** @param {unknown} error */
const warn = (error) => process.emitWarning(`the trace hook failed: ${error}`, 'TandemWarning');

/** What is not a collection is passed on as it is, to be refused. @param {any} items */
const listed = (items) =>
  typeof items === 'object' && items?.[Symbol.iterator] && !ArrayBuffer.isView(items)
    ? [...items]
    : items;

/** @param {any} options @param {api.Operation} operation */
function notingSource(options = {}, operation) {
  const onInfo = options?.onInfo ?? (() => {});
  if (typeof options !== 'object' || !options || typeof onInfo !== 'function') return options;
  /** @type {api.ReadOptions['onInfo']} */
  const note = (info, key) => ((operation.source = info.source), onInfo(info, key));
  return { ...options, onInfo: note };
}

/** @param {Instance} instance @param {any} loader */
function tracedLoader(instance, loader) {
  if (typeof loader !== 'function') return loader;
  // That of a batch is given its keys, and any other its load.
  return (/** @type {any[]} */ ...args) =>
    span(instance, 'load', Array.isArray(args[0]) ? args[0] : [args[0].key], () => loader(...args));
}

/** @param {api.Operation} operation @param {Promise<boolean | boolean[]>} written */
async function notingAcknowledgement(operation, written) {
  const result = await written;
  operation.acknowledged = [result].flat().every(Boolean);
  return result;
}

/**
 * Each method's operation, whether it takes many keys, and where its options are if it reads one.
 * @type {Record<string, { name: api.Operation['name'], many?: true, optionsAt?: number, writes?: true }>}
 */
const METHODS = {
  get: { name: 'get', optionsAt: 0 },
  peek: { name: 'peek', optionsAt: 0 },
  reserve: { name: 'reserve', optionsAt: 0 },
  getOrLoad: { name: 'get_or_load', optionsAt: 1 },
  getMany: { name: 'get_many', many: true },
  getManyOrLoad: { name: 'get_many_or_load', many: true },
  set: { name: 'set', writes: true },
  invalidate: { name: 'invalidate', writes: true },
  invalidateTag: { name: 'invalidate_tag', writes: true },
  clear: { name: 'clear', writes: true },
  invalidateMany: { name: 'invalidate_many', many: true, writes: true },
  filterAdd: { name: 'invalidate_many', many: true, writes: true },
  writeGuard: { name: 'write_guard' },
};

/** @param {object} cache @param {Instance} instance */
function traceMethods(cache, instance) {
  for (const [method, { name, many, optionsAt, writes }] of Object.entries(METHODS)) {
    /** @type {Method} */
    const plain = Reflect.get(cache, method).bind(cache);
    /** @type {Method} */
    const value = (given, ...rest) => {
      const subject = many ? listed(given) : given;
      let keys = many && Array.isArray(subject) ? subject : [subject];
      if (method === 'clear' || method === 'invalidateMany') keys = keys.map(() => undefined);
      if (name.endsWith('load')) rest[0] = tracedLoader(instance, rest[0]);
      return span(instance, name, keys, (operation) => {
        if (optionsAt !== undefined) rest[optionsAt] = notingSource(rest[optionsAt], operation);
        const result = plain(subject, ...rest);
        return writes ? notingAcknowledgement(operation, result) : result;
      });
    };
    Object.defineProperty(cache, method, { value, writable: true, configurable: true });
  }
}

module.exports = { traceMethods };
