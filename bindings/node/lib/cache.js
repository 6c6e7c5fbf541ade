// The public class. index.d.ts describes each method.
'use strict';

const checks = require('./checks');
const { Filter } = require('./filter');
const { Instance } = require('./instance');
const { native, check } = require('./native');
const reads = require('./reads');
const { traceMethods } = require('./trace');
const { View } = require('./view');
const writes = require('./writes');

/** @import * as api from './index' */

const DEFAULT_FLUSH_SECONDS = 5;

/** @param {string} what */
const notCallable = (what) => Promise.reject(checks.wrongType(what, 'a function'));

/** @implements {api.Cache} */
class Cache {
  #view;

  /** @param {string | View} name @param {string | null} [url] @param {api.CacheOptions} options */
  constructor(name, url, options = {}) {
    this.#view = name instanceof View ? name : new View(new Instance(name, url, options));
    if (this.#view.instance.trace) traceMethods(this, this.#view.instance);
  }

  /** @param {Iterable<api.Cache>} caches */
  static metrics(caches) {
    const instances = Array.from(caches, (cache) => /** @type {Cache} */ (cache).#view.instance);
    const open = instances.filter((instance) => !instance.opening && !instance.isReleased);
    return String(check(native.metrics(open.map((instance) => instance.id))));
  }

  /** @type {typeof api.Cache.open} */
  static open(name, url, options) {
    return Promise.resolve().then(() => new Cache(name, url, options).ready());
  }

  async ready() {
    await this.#view.instance.opening;
    this.#view.id();
    return this;
  }

  /** @type {api.Cache['namespace']} */
  namespace(name) {
    return new Cache(this.#view.enter(name));
  }

  /** @type {api.Cache['getOrLoad']} */
  getOrLoad(key, loader, options) {
    if (typeof loader !== 'function') return notCallable('loader');
    return reads.read(this.#view, key, loader, options);
  }

  /** @type {api.Cache['get']} */
  get(key, options) {
    return reads.read(this.#view, key, undefined, options);
  }

  /** @type {api.Cache['peek']} */
  peek(key, options) {
    return reads.peek(this.#view, key, options);
  }

  /** @type {api.Cache['getManyOrLoad']} */
  getManyOrLoad(keys, loader, options) {
    if (typeof loader !== 'function') return notCallable('loader');
    return reads.readMany(this.#view, keys, loader, options);
  }

  /** @type {api.Cache['getMany']} */
  getMany(keys, options) {
    return reads.readMany(this.#view, keys, undefined, options);
  }

  /** @type {api.Cache['reserve']} */
  reserve(key, options) {
    return reads.reserve(this.#view, key, options);
  }

  /** @type {api.Cache['set']} */
  set(key, value, options) {
    return writes.set(this.#view, key, value, options);
  }

  /** @type {api.Cache['invalidate']} */
  invalidate(key, options) {
    return writes.invalidateOne(this.#view, 'key', key, options);
  }

  /** @type {api.Cache['invalidateTag']} */
  invalidateTag(tag, options) {
    return writes.invalidateOne(this.#view, 'tag', tag, options);
  }

  /** @type {api.Cache['clear']} */
  clear(options) {
    return writes.invalidateOne(this.#view, 'all', '', options);
  }

  /** @param {Iterable<api.Target>} targets @param {api.WriteOptions} [options] */
  async invalidateMany(targets, options) {
    const viewOf = (/** @type {api.Cache} */ cache) => /** @type {Cache} */ (cache).#view;
    const checked = Array.from(targets, (target) => writes.toTarget(target, viewOf));
    return writes.invalidate(this.#view, checked, options);
  }

  /** @type {api.Cache['writeGuard']} */
  writeGuard(key, work) {
    return writes.writeGuard(this.#view, key, work);
  }

  openFilter() {
    return Filter.open(this.#view);
  }

  /** @type {api.Cache['filterAdd']} */
  filterAdd(keys) {
    return writes.invalidateKeys(this.#view, keys, 'newKey');
  }

  /** @type {api.Cache['setCredentials']} */
  setCredentials(credentials) {
    this.#view.instance.setCredentials(credentials);
  }

  stats() {
    return this.#view.instance.stats();
  }

  /** @returns {string} */
  metrics() {
    return Cache.metrics([this]);
  }

  async flush(timeout = DEFAULT_FLUSH_SECONDS) {
    const timeoutMs = checks.duration(timeout, 'timeout');
    await this.ready();
    return this.#view.instance.flush(timeoutMs);
  }

  close() {
    return this.#view.close();
  }

  async [Symbol.asyncDispose]() {
    await this.close();
  }
}

module.exports = { Cache };
