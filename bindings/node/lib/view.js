// A cache or one of its namespaces, as the library knows it. One that is dropped closes itself.
'use strict';

const checks = require('./checks');
const { closedError } = require('./instance');
const { native, reply, Field, check } = require('./native');

/** @import { Instance } from './instance' */
/** @import { Key } from './index' */

/** @type {FinalizationRegistry<{ instance: Instance, id?: number }>} */
const dropped = new FinalizationRegistry(({ instance, id }) => {
  if (id) instance.releaseOwned(id);
  else instance.close().catch((error) => process.emitWarning(error));
});

class View {
  #id = 0;
  #isClosed = false;

  /** @param {Instance} instance @param {View} [root] Kept open by this. @param {Key[]} path */
  constructor(instance, root, path = []) {
    this.instance = instance;
    /** @type {View} */
    this.root = root ?? this;
    this.path = path;
    if (root) return;
    this.#id = instance.id;
    dropped.register(this, { instance });
  }

  /** The native handle, made when first needed. The instance must have finished opening. */
  id() {
    const { instance } = this;
    if (instance.refusal) throw instance.refusal;
    if (this.#id) return this.#id;
    if (this.#isClosed) throw closedError();
    check(native.namespace(instance.id, this.path));
    this.#id = reply[Field.id];
    dropped.register(this, { instance, id: this.#id }, this);
    return this.#id;
  }

  /** @param {Key} name */
  enter(name) {
    const kept = typeof checks.name(name, 'a namespace') === 'string' ? name : Buffer.from(name);
    return new View(this.instance, this.root, [...this.path, kept]);
  }

  /** Another handle on the same namespace. The cache's own cannot be closed under a job. */
  copy() {
    this.id();
    return this === this.root ? this : new View(this.instance, this.root, this.path);
  }

  async close() {
    if (this === this.root) return this.instance.close();
    if (this.instance.opening) await this.instance.opening;
    dropped.unregister(this);
    this.instance.releaseOwned(this.#id);
    this.#id = 0;
    this.#isClosed = true;
    return true;
  }
}

module.exports = { View, dropped };
