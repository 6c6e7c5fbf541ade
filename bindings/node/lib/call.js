// A native call that is under way: it turns the call's events into one promise.
'use strict';

const { AsyncResource } = require('node:async_hooks');
const { Run, originalOf } = require('./load');
const { native, reply, numbered, Field, failure } = require('./native');

/** @import { Supply } from './load' */
/** @import { View } from './view' */

const Event = numbered(['LOAD', 'DONE', 'REFRESHED']);

/**
 * What makes a call a read, which can be cancelled.
 * @typedef {{ supply?: Supply, signal?: AbortSignal }} Reading
 */

class Call {
  #view;
  #take;
  #reading;
  /** The caller's, for the loader. */
  #context;
  #isAwaited = false;
  #isCancelled = false;
  /** @type {Run | undefined} */
  #run;
  /** @type {(value: any) => void} */
  #resolve = ignore;
  /** @type {(error: unknown) => void} */
  #reject = ignore;
  /** @type {(() => void) | undefined} */
  #onEnd;
  /** @type {(() => void) | undefined} */
  #onAbort;

  /**
   * Adopts the call that the native side has just started.
   * @param {View} view
   * @param {(result: unknown, id: number) => unknown} take Reads the result while it is valid.
   * @param {Reading} [reading]
   */
  constructor(view, take, reading) {
    this.id = reply[Field.id];
    this.#view = view;
    this.#take = take;
    this.#reading = reading;
    this.#context = reading?.supply && new AsyncResource('TandemLoad');
    /** @type {Promise<any>} */
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    view.instance.calls.set(this.id, this);
    this.#setAwaited(true);
    const signal = reading?.signal;
    signal?.addEventListener('abort', (this.#onAbort = () => this.#cancel(signal.reason)));
  }

  /** @param {boolean} isAwaited */
  #setAwaited(isAwaited) {
    if (isAwaited !== this.#isAwaited) this.#view.instance.countAwaited(isAwaited ? 1 : -1);
    this.#isAwaited = isAwaited;
  }

  /** @param {unknown} result */
  onEvent(result) {
    const event = reply[Field.event];
    if (event === Event.LOAD) return this.#load(/** @type {number} */ (result));
    const isLast = reply[Field.last];
    if (event === Event.DONE) this.#settle(result);
    if (!isLast) return;
    this.#view.instance.calls.delete(this.id);
    this.#setAwaited(false);
    this.#onEnd?.();
  }

  /** @param {unknown} result */
  #settle(result) {
    this.#stopListening();
    const error = failure(result);
    if (error) this.#reject(originalOf(error));
    else this.#resolve(this.#take(result, this.id));
  }

  #stopListening() {
    if (this.#onAbort) this.#reading?.signal?.removeEventListener('abort', this.#onAbort);
  }

  /** While the loader runs, only its own work keeps the process alive. @param {number} count */
  #load(count) {
    const run = (this.#run = new Run(this.id, () => this.#setAwaited(true)));
    const supply = this.#reading?.supply;
    if (this.#isCancelled || !supply) return run.cancel(undefined);
    this.#setAwaited(false);
    this.#context?.runInAsyncScope(() => run.start(supply, count));
  }

  /** Another caller of the key, here or elsewhere, loads in its place. @param {unknown} reason */
  #cancel(reason) {
    this.#isCancelled = true;
    this.#stopListening();
    this.#reject(reason);
    native.cancel(this.id);
    this.#run?.cancel(reason);
  }

  /** Closing cancels a read, and waits for any call's last event. @param {unknown} reason */
  onClose(reason) {
    this.#view.instance.hold(new Promise((resolve) => (this.#onEnd = () => resolve(undefined))));
    if (this.#reading) this.#cancel(reason);
  }
}

function ignore() {}

module.exports = { Call };
