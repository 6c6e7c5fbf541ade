// A store for Keyv, on a cache.
'use strict';

const { EventEmitter } = require('node:events');
const { LONGEST_SECONDS } = require('./checks');

/** @import * as api from './index' */

/** @implements {api.KeyvTandem} */
class KeyvTandem extends EventEmitter {
  opts = {};
  /** Set by Keyv. @type {string | undefined} */
  namespace;

  #cache;
  #options;
  /** @type {Map<string, api.Cache>} */
  #views = new Map();

  /** @param {api.Cache} cache @param {api.KeyvTandemOptions} options */
  constructor(cache, options = {}) {
    super();
    this.#cache = cache;
    this.#options = options;
  }

  /** Apart from the cache's own keys, so that clear() reaches only Keyv's. */
  get #view() {
    const name = `keyv:${this.namespace ?? ''}`;
    const view = this.#views.get(name) ?? this.#cache.namespace(name);
    this.#views.set(name, view);
    return view;
  }

  /** @param {string} key @returns {Promise<any>} */
  get(key) {
    return this.#view.get(key);
  }

  /** @param {string[]} keys @returns {Promise<any[]>} */
  async getMany(keys) {
    const found = await this.#view.getMany(keys);
    return keys.map((key) => found.get(key));
  }

  /** @param {string} key @param {unknown} value @param {number} [ttl] In milliseconds. */
  async set(key, value, ttl) {
    const tags = this.#options.tags?.(key);
    if (ttl && ttl < 0) await this.#view.invalidate(key);
    // Keyv enforces its TTL itself. Twice that outlasts any jitter.
    else
      await this.#view.set(key, value, {
        tags,
        ttl: ttl ? Math.min(ttl / 500, LONGEST_SECONDS) : undefined,
      });
    return true;
  }

  /** @param {{ key: string, value: unknown, ttl?: number }[]} entries */
  async setMany(entries) {
    await Promise.all(entries.map(({ key, value, ttl }) => this.set(key, value, ttl)));
  }

  /** @param {string} key */
  delete(key) {
    return this.deleteMany([key]);
  }

  /** Whether they were all there. @param {string[]} keys */
  async deleteMany(keys) {
    const view = this.#view;
    const found = await view.getMany(keys);
    await view.invalidateMany(keys.map((key) => ({ key })));
    return keys.length > 0 && keys.every((key) => found.has(key));
  }

  async clear() {
    await this.#view.clear();
  }

  async disconnect() {
    await this.#cache.close();
  }
}

module.exports = { KeyvTandem };
