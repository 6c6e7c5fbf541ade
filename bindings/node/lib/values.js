// Values, to and from bytes with a tandem_format. What would not come back the same is refused.
'use strict';

const { isUint8Array } = require('node:util').types;
const checks = require('./checks');
const { numbered } = require('./native');

/** @import { Codec, Key } from './index' */

const Format = numbered(['BYTES', 'TEXT', 'JSON', 'OTHER']);
const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** What decode() gives for bytes that it cannot read. */
const UNREADABLE = Symbol('unreadable');

/**
 * By name, since a test runner's sandbox has an Object and an Array of its own.
 * @param {object} value
 */
function className(value) {
  const prototype = Object.getPrototypeOf(value);
  if (!prototype) return 'object with no prototype';
  return (
    (Object.hasOwn(prototype, 'constructor') && prototype.constructor.name) || 'derived object'
  );
}

/**
 * The first part that JSON would change or drop, as [where, what].
 * @param {any} value @param {object[]} parents @returns {[string, string] | undefined}
 */
function findFlaw(value, parents) {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return undefined;
  if (typeof value === 'number') {
    if (Object.is(value, -0)) return ['', '-0'];
    return Number.isFinite(value) ? undefined : ['', String(value)];
  }
  if (typeof value !== 'object') return ['', `of type ${typeof value}`];
  if (parents.includes(value)) return ['', 'circular'];
  const isArray = Array.isArray(value);
  if (className(value) !== (isArray ? 'Array' : 'Object'))
    return ['', `of type ${className(value)}`];
  const keys = Object.keys(value);
  if (isArray && (keys.length !== value.length || (keys.at(-1) ?? '-1') !== `${keys.length - 1}`)) {
    return ['', 'an array with holes or properties'];
  }
  const isVisible = (/** @type {symbol} */ key) =>
    Object.prototype.propertyIsEnumerable.call(value, key);
  if (Object.getOwnPropertySymbols(value).some(isVisible)) return ['', 'keyed by a symbol'];
  if (typeof value.toJSON === 'function') return ['', 'changed by its toJSON()'];

  parents.push(value);
  for (const key of keys) {
    const flaw = findFlaw(value[key], parents);
    if (flaw) return [(isArray ? `[${key}]` : `.${key}`) + flaw[0], flaw[1]];
  }
  parents.pop();
  return undefined;
}

/**
 * @param {unknown} value @param {Codec | undefined} codec
 * @returns {{ data: Key, format: number }}
 */
function encode(value, codec) {
  if (value === undefined) throw new TypeError('undefined cannot be cached: it means not found');
  if (codec)
    return { data: checks.name(codec.encode(value), "a codec's output"), format: Format.OTHER };
  if (isUint8Array(value)) return { data: value, format: Format.BYTES };
  if (typeof value === 'string')
    return { data: checks.name(value, 'a text value'), format: Format.TEXT };
  const flaw = findFlaw(value, []);
  if (!flaw) return { data: JSON.stringify(value), format: Format.JSON };
  throw new TypeError(
    `value${flaw[0]} is ${flaw[1]}, and would not come back from the cache the same. ` +
      'Convert it, or give a codec.',
  );
}

/**
 * @param {any} raw A Buffer or, for text and JSON in ASCII, a string.
 * @param {number} format @param {Codec | undefined} codec
 */
function decode(raw, format, codec) {
  if (format === Format.BYTES) return raw;
  try {
    if (format === Format.OTHER) {
      const value = codec?.decode(raw);
      return value === undefined ? UNREADABLE : value;
    }
    const text = typeof raw === 'string' ? raw : utf8.decode(raw);
    return format === Format.TEXT ? text : JSON.parse(text);
  } catch {
    return UNREADABLE;
  }
}

module.exports = { encode, decode, UNREADABLE };
