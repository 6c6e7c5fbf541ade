// Sets, invalidations and guards. Each gives true once Redis has it, or false if it was queued.
'use strict';

const { Call } = require('./call');
const checks = require('./checks');
const { native, reply, numbered, Field, Status, TandemError, check } = require('./native');
const { packSet, packWrite } = require('./options');
const { encode } = require('./values');

/** @import * as api from './index' */
/** @import { View } from './view' */

const Kind = numbered(['key', 'tag', 'namespace', 'all', 'newKey']);

/** @typedef {{ kind: number, name: api.Key, within?: View, version?: number }} Target */

const isAcknowledged = () => reply[Field.status] === Status.OK;

/**
 * @param {View} view @param {Target[]} targets @param {api.WriteOptions} [options]
 * @returns {Promise<boolean[]>}
 */
async function invalidate(view, targets, options) {
  // One that is still opening has no handle yet, which the library would take for this cache.
  if (targets.some(({ within }) => within?.instance.opening && within.instance !== view.instance)) {
    throw new TandemError('INVALID', 'a target is within another cache');
  }
  if (view.instance.opening) await view.instance.openingForWrites(targets.length);
  const rest = Float64Array.from(
    targets.flatMap((it) => [it.kind, it.within?.id() ?? 0, it.version ?? 0]),
  );
  const names = targets.map((target) => target.name);
  check(native.invalidate(view.id(), packWrite(options), options?.position, names, rest));
  return new Call(view, (_, id) => names.map((_name, i) => (native.item(id, i), isAcknowledged())))
    .promise;
}

/** @param {View} view @param {string} kind @param {api.Key} name @param {api.WriteOptions} [options] */
async function invalidateOne(view, kind, name, options) {
  const [acknowledged] = await invalidate(
    view,
    [{ kind: Kind[kind], name: checks.name(name, `a ${kind}`) }],
    options,
  );
  return acknowledged;
}

/** @param {View} view @param {Iterable<api.Key>} keys */
async function invalidateKeys(view, keys, kind = 'key') {
  const targets = checks.names(keys, 'keys').map((name) => ({ kind: Kind[kind], name }));
  return (await invalidate(view, targets)).every(Boolean);
}

/** @param {api.Target} target @param {(cache: api.Cache) => View} viewOf @returns {Target} */
function toTarget(target, viewOf) {
  const { within, version, ...named } = checks.object(target, 'a target');
  const entries = Object.entries(named);
  const [kind, name] = entries[0] ?? [];
  if (entries.length !== 1 || !Object.hasOwn(Kind, kind) || (kind === 'all' && name !== true)) {
    throw new TypeError('a target must have one of key, tag, namespace, newKey and all: true');
  }
  return {
    kind: Kind[kind],
    name: kind === 'all' ? '' : checks.name(name, `a target's ${kind}`),
    within: within && viewOf(within),
    version: version === undefined ? 0 : checks.whole(version, 'version'),
  };
}

/**
 * As in C, a value that is refused still invalidates its key: the row has changed either way.
 * @param {View} view @param {api.Key} key @param {unknown} value @param {api.SetOptions} [options]
 * @returns {Promise<boolean>}
 */
async function set(view, key, value, options) {
  checks.name(key, 'a key');
  try {
    let { data, format } = encode(value, options?.codec ?? view.instance.codec);
    if (view.instance.opening) {
      if (typeof data !== 'string') data = Buffer.from(data);
      await view.instance.openingForWrites();
    }
    check(native.set(view.id(), packSet(options), options?.position, key, data, format));
  } catch (error) {
    await invalidateOne(view, 'key', key);
    throw error;
  }
  return new Call(view, isAcknowledged).promise;
}

/** @param {View} view @param {number} guard @param {api.WriteOptions} options */
async function endGuard(view, guard, options) {
  let tags;
  try {
    tags = packWrite(options);
  } finally {
    check(native.write_end(guard, tags, tags && options.position));
    await new Call(view, isAcknowledged).promise;
  }
}

/** @template T @param {View} view @param {api.Key} key @param {(write: api.WriteOptions) => T} work */
async function guarded(view, key, work) {
  const guard = /** @type {number} */ (check(native.write_begin(view.id(), key)));
  /** @type {api.WriteOptions} */
  const options = {};
  try {
    await new Call(view, isAcknowledged).promise;
    return await work(options);
  } catch (error) {
    // A version that was rolled back would keep the real row out of the cache.
    delete options.version;
    throw error;
  } finally {
    // A key that was refused has no guard.
    if (guard) await endGuard(view, guard, options);
  }
}

/** @param {View} view @param {api.Key} key @param {(write: api.WriteOptions) => any} work */
async function writeGuard(view, key, work) {
  checks.name(key, 'a key');
  checks.callable(work, 'work');
  if (view.instance.opening) await view.instance.opening;
  return view.instance.hold(guarded(view, key, work));
}

module.exports = { invalidate, invalidateOne, invalidateKeys, toTarget, set, writeGuard };
