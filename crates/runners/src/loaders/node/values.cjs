// Turns JavaScript values into the JSON of `calls/value.rs`, and back.
'use strict';

const { inspect, types } = require('util');

const MAX_DEPTH = 10;
const MAX_PARTS = 3000;
const MILLISECONDS_OF_A_DAY = 86400000;
/** @type {Record<string, unknown>} */
const SPECIAL_VALUES = { undefined, NaN, Infinity, '-Infinity': -Infinity };

/**
 * The prototype of each class that has been seen, by its name.
 * @type {Map<string, object>}
 */
const prototypes = new Map();

/**
 * The value as a person would write it.
 * @param {unknown} value
 */
function describe(value) {
  const text = types.isNativeError(value)
    ? `${value.name}: ${value.message}`
    : inspect(value, { depth: 4, breakLength: Infinity, compact: true });
  return Buffer.from(text.slice(0, 2000)).toString();
}

/**
 * Throws if the value has too many parts, or holds itself.
 * @param {unknown} whole
 */
function encode(whole) {
  let parts = 0;
  /** @type {(value: any, depth: number) => unknown} */
  const encodePart = (value, depth) => {
    if (++parts > MAX_PARTS || depth > MAX_DEPTH) throw new RangeError('too large');
    /** @param {unknown} part */
    const inner = (part) => encodePart(part, depth + 1);
    if (typeof value === 'string') {
      if (value.length > 20000) throw new RangeError('too large');
      // Half of a surrogate pair is no valid JSON text.
      return Buffer.from(value).toString();
    }
    if (value === null || typeof value === 'boolean' || Number.isFinite(value)) return value;
    if (value === undefined || typeof value === 'number' || typeof value === 'bigint') {
      return { text: String(value), data: typeof value };
    }
    if (Array.isArray(value)) return Array.from(value, inner);
    if (Buffer.isBuffer(value)) return { kind: 'bytes', value: value.toString('latin1') };
    if (types.isSet(value)) return { kind: 'set', items: Array.from(value, inner) };
    if (types.isMap(value)) return { kind: 'Map', entries: Array.from(value, inner) };
    if (types.isRegExp(value)) return { text: String(value), data: 'regexp' };
    if (types.isDate(value) && !Number.isNaN(value.getTime())) {
      const days = Math.floor(value.getTime() / MILLISECONDS_OF_A_DAY);
      const rest = String(value.getTime() - days * MILLISECONDS_OF_A_DAY);
      return { kind: 'date', value: days, rest };
    }
    if (Object.prototype.toString.call(value) !== '[object Object]') {
      return { text: typeof value === 'function' ? 'a function' : describe(value), data: null };
    }
    const fields = Object.entries(value).map(([name, field]) => [name, inner(field)]);
    const prototype = Object.getPrototypeOf(value);
    if (prototype === null || Object.getPrototypeOf(prototype) === null) {
      return { kind: 'object', entries: fields };
    }
    const name = String(prototype.constructor?.name);
    prototypes.set(name, prototype);
    return { class: name, fields };
  };
  return encodePart(whole, 0);
}

/**
 * Throws if the value needs a class that has not been seen.
 * @param {any} form
 * @param {typeof globalThis} realm has the classes that the code under test knows. Under Jest,
 *   those are not the ones that this file knows.
 * @returns {any}
 */
function decode(form, realm) {
  /** @param {unknown} part */
  const inner = (part) => decode(part, realm);
  if (form === null || typeof form !== 'object') return form;
  if (Array.isArray(form)) return realm.Array.from(form, inner);
  if (form.items) return new realm.Set(inner(form.items));
  if (form.kind === 'Map') return new realm.Map(inner(form.entries));
  if (form.entries) return realm.Object.fromEntries(inner(form.entries));
  if (form.kind === 'bytes') return Buffer.from(form.value, 'latin1');
  if (form.kind === 'date') {
    return new realm.Date(form.value * MILLISECONDS_OF_A_DAY + Number(form.rest));
  }
  if (form.fields) {
    const prototype = prototypes.get(form.class);
    if (!prototype) throw new TypeError(`the class ${form.class} is not known`);
    const fields = Object.getOwnPropertyDescriptors(Object.fromEntries(inner(form.fields)));
    return Object.create(prototype, fields);
  }
  if (form.data === 'bigint') return BigInt(form.text);
  if (form.data === 'regexp') {
    const end = form.text.lastIndexOf('/');
    return new realm.RegExp(form.text.slice(1, end), form.text.slice(end + 1));
  }
  return SPECIAL_VALUES[form.text];
}

module.exports = { prototypes, describe, encode, decode };
