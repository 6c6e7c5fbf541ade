// Runs loaders, and tells reads which one they are inside.
'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const checks = require('./checks');
const { native, reply, Field, Status, check, hasCode } = require('./native');
const { encode } = require('./values');

/** @import * as api from './index' */
/** @typedef {(run: Run, count: number) => Promise<void>} Supply Gives a run its values. */

/** @type {api.Route['use'][]} */
const ROUTES = ['primary', 'caught-up', 'replica'];

/** Thrown by a loader that leaves its key to another caller. */
const GIVE_UP = Symbol('give up');

/** @type {AsyncLocalStorage<Run>} */
const storage = new AsyncLocalStorage();
let running = 0;

// The library gives the callers who shared a load only its message. So a number in that leads them
// to what was thrown, for as long as they can need it.
const KEEP_THROWN_MS = 10_000;
/** @type {Map<string, unknown>} */
const thrown = new Map();
let thrownCount = 0;

/** @param {unknown} error */
function messageFor(error) {
  const label = `#${++thrownCount}`;
  thrown.set(label, error);
  setTimeout(() => setImmediate(() => thrown.delete(label)).unref(), KEEP_THROWN_MS).unref();
  return `${label} the loader threw`;
}

/** What the loader threw, if that is why a call failed. @param {Error} error */
function originalOf(error) {
  const [label] = error.message.split(' ', 1);
  return hasCode(error, 'LOAD_FAILED') && thrown.has(label) ? thrown.get(label) : error;
}

/** One run of a loader, for one key or for a batch. */
class Run {
  /** Of its call until it ends, and then 0: callbacks that it made may outlive it by far. */
  id;
  #onFinish;
  #hasStarted = false;
  /** @type {AbortController | undefined} */
  #controller;

  /** @param {number} id @param {() => void} onFinish */
  constructor(id, onFinish) {
    this.id = id;
    this.#onFinish = onFinish;
  }

  get signal() {
    return (this.#controller ??= new AbortController()).signal;
  }

  /** @param {Supply} supply @param {number} count */
  start(supply, count) {
    running++;
    this.#hasStarted = true;
    storage.run(this, supply, this, count).then(
      () => this.#finish(Status.OK),
      (error) => {
        if (error === GIVE_UP) return this.#finish(Status.CANCELLED);
        this.fail(undefined, error);
        this.#finish(Status.LOAD_FAILED);
      },
    );
  }

  /** @param {number} status */
  #finish(status) {
    if (!this.id) return;
    native.load_finish(this.id, status);
    this.id = 0;
    // Up to Node 22, a storage that is enabled slows every promise of the thread.
    if (this.#hasStarted && --running === 0) storage.disable();
    this.#onFinish();
  }

  /** Ends a load of one key that has no row. */
  finishEmpty() {
    this.#finish(Status.NOT_FOUND);
  }

  /** @param {unknown} reason */
  cancel(reason) {
    if (!this.id) return;
    this.#finish(Status.CANCELLED);
    (this.#controller ??= new AbortController()).abort(reason);
  }

  /** @param {number | undefined} index @param {unknown} error */
  fail(index, error) {
    if (this.id) native.load_fail(this.id, index, messageFor(error));
  }

  /** A tag past a limit only keeps the value out of the cache. @param {number} index @param {api.Key} tag */
  addTag(index, tag) {
    native.load_tag(this.id, index, checks.name(tag, 'a tag'));
  }

  /**
   * Gives a key what its loader returned. False if that was "not found".
   * @param {number} index @param {unknown} result @param {api.Codec | undefined} codec
   */
  give(index, result, codec) {
    const loaded = result instanceof Loaded ? result : undefined;
    const value = loaded ? loaded.value : result;
    const encoded = value === undefined ? undefined : encode(value, codec);
    if (!this.id) return false;
    if (loaded) this.#describe(index, loaded);
    if (encoded) check(native.load_value(this.id, index, encoded.data, encoded.format));
    return encoded !== undefined;
  }

  /** @param {number} index @param {Loaded<unknown>} loaded */
  #describe(index, { tags, ttl, version, store }) {
    for (const tag of tags) this.addTag(index, tag);
    if (ttl !== undefined) check(native.load_ttl(this.id, index, checks.lifetime(ttl, 'ttl')));
    if (version !== undefined)
      check(native.load_version(this.id, index, checks.whole(version, 'version')));
    if (!store) native.load_decline(this.id, index);
  }
}

/** @template T @implements {api.Loaded<T>} */
class Loaded {
  /** @param {T} value @param {api.LoadedOptions} options */
  constructor(value, { tags = [], ttl, version, store = true, ...others } = {}) {
    const [other] = Object.keys(others);
    if (other) throw new TypeError(`Loaded has no option ${JSON.stringify(other)}`);
    this.value = value;
    this.tags = checks.names(tags, 'tags');
    this.ttl = ttl;
    this.version = version;
    this.store = Boolean(checks.flag(store, 'store'));
  }
}

/** What a loader is given for each key. @template {api.Key} K @implements {api.Load<K>} */
class Load {
  #run;
  #index;

  /** @param {Run} run @param {number} index @param {K} key */
  constructor(run, index, key) {
    this.#run = run;
    this.#index = index;
    this.key = key;
  }

  get signal() {
    return this.#run.signal;
  }

  /** @param {api.Key} tag */
  addTag(tag) {
    this.#run.addTag(this.#index, tag);
  }

  route() {
    const positions = native.load_route(this.#run.id, this.#index).map(String);
    return { use: ROUTES[reply[Field.source]], positions };
  }

  /** The call whose load a read is for, or 0. @param {api.ReadOptions | undefined} options */
  static outerOf(options) {
    const outer = options?.outer;
    if (outer === undefined) return running ? (storage.getStore()?.id ?? 0) : 0;
    if (outer === null) return 0;
    if (!(outer instanceof Load)) throw checks.wrongType('outer', "a loader's argument, or null");
    return outer.#run.id;
  }
}

module.exports = { Run, Load, Loaded, GIVE_UP, originalOf };
