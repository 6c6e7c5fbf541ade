// The filter of the keys that exist, and its builds.
'use strict';

const { setImmediate } = require('node:timers/promises');
const checks = require('./checks');
const { native, TandemError, check, job } = require('./native');
const { filterIds } = require('./options');
const { dropped } = require('./view');

/** @import * as api from './index' */
/** @import { View } from './view' */

/** A few milliseconds' worth. */
const KEYS_PER_TURN = 4096;

/** @implements {api.Filter} */
class Filter {
  #view;
  #id;
  /** @type {Promise<unknown>} */
  #beginnings = Promise.resolve();

  /** @param {View} view @param {number} id */
  constructor(view, id) {
    this.#view = view;
    this.#id = id;
    filterIds.set(this, () => this.#handle());
    dropped.register(this, { instance: view.instance, id }, this);
  }

  /** @param {View} view */
  static async open(view) {
    const { instance } = view;
    if (instance.opening) await instance.opening;
    // Its own, since the caller may close `view` while another thread is using the handle.
    const own = view.copy();
    try {
      return new Filter(
        view,
        await instance.hold(job((done) => native.filter_open(own.id(), done))),
      );
    } finally {
      if (own !== view) await own.close();
    }
  }

  #handle() {
    if (this.#view.instance.refusal) throw this.#view.instance.refusal;
    if (!this.#id) throw new TandemError('CLOSED', 'the filter is closed');
    return this.#id;
  }

  get ready() {
    return !this.#view.instance.refusal && native.filter_ready(this.#id);
  }

  /** @type {api.Filter['build']} */
  async build(keys, { capacity, errorRate = 0.01, ttl }) {
    const { instance } = this.#view;
    checks.callable(keys, 'keys');
    checks.whole(capacity, 'capacity');
    if (typeof errorRate !== 'number') throw checks.wrongType('errorRate', 'a number');
    const ttlMs = checks.lifetime(ttl, 'ttl');

    const begun = instance.hold(
      job((done) => native.build_begin(this.#handle(), capacity, errorRate, done)),
    );
    this.#beginnings = Promise.allSettled([this.#beginnings, begun]).then(() => undefined);
    const build = await begun;
    try {
      let count = 0;
      for await (const key of await keys()) {
        this.#handle();
        check(native.build_put(build, checks.name(key, 'a key')));
        if (++count % KEYS_PER_TURN === 0) await setImmediate();
      }
      this.#handle();
      await instance.hold(job((done) => native.build_publish(build, ttlMs, done)));
    } finally {
      instance.releaseOwned(build);
    }
  }

  async close() {
    const id = this.#id;
    this.#id = 0;
    dropped.unregister(this);
    await this.#beginnings;
    this.#view.instance.releaseOwned(id);
  }
}

module.exports = { Filter };
