// One open cache on this thread's event loop: its opening, its events, its log and its closing.
'use strict';

const checks = require('./checks');
const { native, reply, Field, TandemError, check, job, hasCode } = require('./native');
const { toConfig } = require('./options');

/** @import { Call } from './call' */
/** @import { CacheOptions, Credentials, LogLevel, Stats } from './index' */

/** @type {LogLevel[]} */
const LEVELS = ['info', 'warn', 'error'];

/** Exit waits for libuv's threads, so none is held for longer than this by a flush. */
const FLUSH_SLICE_MS = 200;

/** @param {LogLevel} level @param {string} message */
function warnOfErrors(level, message) {
  if (level === 'error') process.emitWarning(message, 'TandemWarning');
}

const closedError = () => new TandemError('CLOSED', 'the cache is closed');

/** Those that wait for a cache to open. The library has not heard of them, so cannot report them. */
let earlyWrites = 0;
process.once('exit', () => {
  if (!earlyWrites) return;
  console.error(`tandemcache: ${earlyWrites} invalidations are lost: the cache was still opening`);
});

class Instance {
  /** Until it has opened, or failed to. Never rejects. @type {Promise<void> | undefined} */
  opening;
  /** Why no call can be made. @type {unknown} */
  refusal;
  /** @type {Map<number, Call>} */
  calls = new Map();
  /** Set once the ids of all that it owns may be another's. */
  isReleased = false;

  /** @type {Set<Promise<unknown>>} */
  #holds = new Set();
  /** @type {Promise<boolean> | undefined} */
  #closing;
  #log;
  #hasCredentials;
  #eventWatch = 0;
  #logWatch = 0;
  #awaited = 0;
  #counts = native.stats(0);

  /** @param {string} name @param {string | null | undefined} url @param {CacheOptions} options */
  constructor(name, url, options) {
    const config = toConfig(name, url, options);
    const credentials = options.credentials && checkCredentials(options.credentials);
    check(native.create(config));
    this.id = reply[Field.id];
    this.name = name;
    this.codec = options.codec;
    this.trace = options.trace;
    this.#log = options.log ?? warnOfErrors;
    this.#hasCredentials = Boolean(credentials);
    try {
      if (credentials) this.setCredentials(credentials);
      if (config.redis_url === undefined) {
        check(native.open(this.id));
        this.#listen();
      } else {
        this.opening = this.#open();
      }
    } catch (error) {
      this.#release();
      throw error;
    }
  }

  async #open() {
    try {
      await job((done) => native.open(this.id, done));
      this.#listen();
    } catch (error) {
      this.refusal = error;
      this.#release();
    }
    this.opening = undefined;
  }

  /** Gives `opening` itself, so that a write still goes before a later close(). */
  openingForWrites(count = 1) {
    earlyWrites += count;
    this.opening?.then(() => (earlyWrites -= count));
    return this.opening;
  }

  #listen() {
    const [events, log] = native.descriptors(this.id);
    check(native.watch(events, () => this.#takeEvents()));
    this.#eventWatch = reply[Field.id];
    check(native.watch(log, () => this.#takeLines()));
    this.#logWatch = reply[Field.id];
  }

  #takeEvents() {
    for (;;) {
      const result = native.next(this.id);
      const call = this.calls.get(reply[Field.id]);
      if (!call) return;
      call.onEvent(result);
    }
  }

  #takeLines() {
    for (let line; (line = native.next_line(this.id)) !== undefined;) {
      this.#log(LEVELS[reply[Field.event]], line);
    }
  }

  /** The process is kept alive only while the library owes an event. @param {number} change */
  countAwaited(change) {
    const wasIdle = this.#awaited === 0;
    this.#awaited += change;
    if (wasIdle || this.#awaited === 0) native.keep_alive(this.#eventWatch, this.#awaited);
  }

  /** Keeps close() waiting. @template T @param {Promise<T>} work */
  hold(work) {
    const forget = () => this.#holds.delete(work);
    this.#holds.add(work);
    work.then(forget, forget);
    return work;
  }

  /** Frees a view, a filter or a build, unless closing has. @param {number} id */
  releaseOwned(id) {
    if (!this.isReleased) native.release(id);
  }

  /** @param {Credentials} credentials */
  setCredentials(credentials) {
    if (this.refusal) throw this.refusal;
    if (!this.#hasCredentials) {
      throw new TandemError('INVALID', 'the cache was opened without the credentials option');
    }
    const { user, password } = checkCredentials(credentials);
    check(native.credentials(this.id, user, password));
  }

  stats() {
    if (!this.opening && !this.isReleased) this.#counts = native.stats(this.id);
    const entries = Object.entries(this.#counts).map(([name, count]) => [
      name.replace(/_(.)/g, (_, letter) => letter.toUpperCase()),
      count,
    ]);
    return /** @type {Stats} */ (Object.fromEntries(entries));
  }

  /** @param {number} timeoutMs */
  async flush(timeoutMs) {
    for (let left = timeoutMs; ; left -= FLUSH_SLICE_MS) {
      if (this.refusal) throw this.refusal;
      const slice = Math.min(left, FLUSH_SLICE_MS);
      try {
        await this.hold(job((done) => native.flush(this.id, slice, done)));
        return true;
      } catch (error) {
        if (!hasCode(error, 'TIMEOUT')) throw error;
        if (slice === left) return false;
      }
    }
  }

  close() {
    return (this.#closing ??= this.#close());
  }

  async #close() {
    if (this.opening) await this.opening;
    if (this.refusal) return true;
    this.refusal = closedError();
    for (const call of this.calls.values()) call.onClose(this.refusal);
    while (this.#holds.size) await Promise.allSettled(this.#holds);

    this.stats();
    this.isReleased = true;
    native.release(this.#eventWatch);
    this.#eventWatch = 0;
    try {
      await job((done) => native.close(this.id, done));
      return true;
    } catch (error) {
      if (hasCode(error, 'UNAVAILABLE')) return false;
      throw error;
    } finally {
      this.#release();
    }
  }

  #release() {
    this.isReleased = true;
    native.release(this.#eventWatch);
    native.release(this.#logWatch);
    try {
      this.#takeLines();
    } finally {
      native.release(this.id);
    }
  }
}

/** @param {Credentials} credentials */
function checkCredentials({ user, password }) {
  return {
    user: user === undefined ? undefined : checks.text(user, 'user'),
    password: checks.text(password, 'password'),
  };
}

module.exports = { Instance, closedError };
