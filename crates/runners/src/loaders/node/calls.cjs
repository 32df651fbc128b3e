// Records the calls to a module's functions, and the project's files that its code opens.
//
// A module whose functions are watched hands them to `process.countersignWatch`. The events are
// those of `calls/mod.rs`. If Countersign has asked for calls to be replayed, that happens at a call
// that a test makes, when the tests' settings and fixtures are in place.
'use strict';

const fs = require('fs');
const path = require('path');
const { fileURLToPath } = require('url');
const { replay } = require('./replay.cjs');
const { outputFile } = require('./session.cjs');
const { decode, encode, prototypes } = require('./values.cjs');

const MAX_CALLS_OF_A_FUNCTION = 60;
// Encoding takes time, so a function that is called very often is only sampled at first.
const MAX_TRIES_OF_A_FUNCTION = 400;

/** @type {{ root: string, replay: Record<string, import('./replay.cjs').Arguments[]> }} */
const request = JSON.parse(fs.readFileSync(path.join(__dirname, '..', '..', 'calls'), 'utf8'));
const descriptor = fs.openSync(outputFile('calls'), 'a');
const { writeSync } = fs;

/** @param {object} event */
function emit(event) {
  writeSync(descriptor, `${JSON.stringify(event)}\n`);
}

/**
 * The watched functions whose requested calls have not been replayed yet.
 * @type {Map<string, import('./replay.cjs').Target>}
 */
const toReplay = new Map();
const replayed = new Set();
/** The files that have run to their end. Until then, a wrapper may take a function's place. */
const loadedFiles = new Set();
const standIns = new WeakSet();
let callsInProgress = 0;
let isReplaying = false;

function replayRequestedCalls() {
  for (const [id, target] of toReplay) {
    if (!loadedFiles.has(id.slice(0, id.lastIndexOf('::')))) continue;
    const calls = request.replay[id];
    try {
      for (const [, form] of calls[0] ?? []) decode(form, target.realm);
    } catch {
      // A later call may show the class that these arguments need.
      continue;
    }
    toReplay.delete(id);
    replayed.add(id);
    isReplaying = true;
    try {
      replay(target, calls, emit);
    } finally {
      isReplaying = false;
    }
  }
}

/** @param {unknown} value */
function encodeArgument(value) {
  try {
    return encode(value);
  } catch {
    return { text: typeof value, data: null };
  }
}

/**
 * Returns a stand-in for the function, which records its calls.
 * @param {import('./replay.cjs').Target} target
 * @param {boolean} isMethod whether `this` is one of its inputs
 */
function watchFunction(target, isMethod) {
  const { id, original } = target;
  if (standIns.has(original)) return original;
  if (Object.hasOwn(request.replay, id) && !replayed.has(id)) toReplay.set(id, target);
  const seen = new Set();
  let tries = 0;
  /** @type {(receiver: unknown, values: unknown[]) => void} */
  const record = (receiver, values) => {
    if (seen.size >= MAX_CALLS_OF_A_FUNCTION || ++tries > MAX_TRIES_OF_A_FUNCTION) return;
    const args = values.map((value, position) => [String(position), encodeArgument(value)]);
    if (isMethod) args.unshift(['this', encodeArgument(receiver)]);
    const event = { event: 'call', function: id, arguments: args, direct: callsInProgress === 0 };
    if (!seen.has(JSON.stringify(event))) emit(event);
    seen.add(JSON.stringify(event));
  };
  const standIn = new Proxy(original, {
    apply(_, receiver, values) {
      if (!isReplaying) {
        record(receiver, values);
        replayRequestedCalls();
      }
      callsInProgress += 1;
      try {
        return Reflect.apply(original, receiver, values);
      } finally {
        callsInProgress -= 1;
      }
    },
  });
  standIns.add(standIn);
  return standIn;
}

/**
 * Watches the functions and getters of an object, a class or a prototype.
 * @param {string} prefix the start of their ids
 * @param {any} owner
 * @param {typeof globalThis} realm
 * @param {boolean} isPrototype
 */
function watchMembers(prefix, owner, realm, isPrototype) {
  for (const [name, member] of Object.entries(Object.getOwnPropertyDescriptors(owner))) {
    const part = member.get && isPrototype ? 'get' : 'value';
    const original = member[part];
    if (typeof original !== 'function' || isClass(original) || !member.configurable) continue;
    if (name === 'constructor') continue;
    const watched = watchFunction({ id: prefix + name, original, owner, realm }, isPrototype);
    Object.defineProperty(owner, name, { ...member, [part]: watched });
  }
}

/** @param {Function} value */
function isClass(value) {
  return /^class\b/.test(Function.prototype.toString.call(value));
}

/**
 * Returns what the module is to use in place of `value`.
 * @param {string} file
 * @param {string} name is empty for the module's exports as a whole
 * @param {any} value
 * @param {typeof globalThis} realm
 */
function watch(file, name, value, realm) {
  const id = `${file}::${name.replace('.prototype', '')}`;
  if (name === 'end of file') {
    loadedFiles.add(file);
  } else if (typeof value === 'function' && isClass(value)) {
    prototypes.set(value.name, value.prototype);
    watchMembers(`${id}.`, value, realm, false);
    watchMembers(`${id}.`, value.prototype, realm, true);
  } else if (typeof value === 'function') {
    const target = { id: name ? id : `${id}default`, original: value, owner: undefined, realm };
    return watchFunction(target, name.includes('.prototype.'));
  } else if (Object.prototype.toString.call(value) === '[object Object]') {
    watchMembers(name ? `${id}.` : id, value, realm, name.endsWith('.prototype'));
  }
  return value;
}

/** @param {string} file */
function isInProject(file) {
  return file.startsWith(`${request.root}/`) && !file.includes('/node_modules/');
}

/**
 * Whether an argument or a variable of this process names the data file, or its folder.
 * @param {string} file
 */
function isGivenToProcess(file) {
  if (/\.[cm]?[jt]sx?$/.test(file)) return false;
  return [...process.argv.slice(2), ...Object.values(process.env)].some(
    (word = '') => word.endsWith(path.basename(file)) || path.resolve(word) === path.dirname(file),
  );
}

const opened = new Set();

/**
 * Reports a file of the project that is opened, if the project's own code opens it.
 * @param {unknown} given
 */
function reportOpened(given) {
  const isUrl = String(given).startsWith('file:');
  const file = path.resolve(isUrl ? fileURLToPath(String(given)) : String(given));
  if (isReplaying || !isInProject(file) || isGivenToProcess(file)) return;
  for (const line of String(new Error().stack).split('\n')) {
    const by = /(?:\(|at (?:async )?)(?:file:\/\/)?(\/.*?):\d+:\d+\)?$/.exec(line)?.[1];
    // A runner that loads a test's data for `require` is passed over, as `fs` itself is.
    if (!by || by === __filename || (file.endsWith('.json') && by.includes('/node_modules/'))) {
      continue;
    }
    // A constructor's arguments are not recorded, so a test may have passed the file to it.
    if (line.includes(' at new ')) return;
    if (isInProject(by) && !opened.has(`${file} ${by}`)) emit({ event: 'open', path: file, by });
    opened.add(`${file} ${by}`);
    return;
  }
}

/**
 * @param {any} owner
 * @param {string[]} names
 */
function watchOpening(owner, names) {
  for (const name of names) {
    owner[name] = new Proxy(owner[name], {
      apply(original, receiver, values) {
        reportOpened(values[0]);
        return Reflect.apply(original, receiver, values);
      },
    });
  }
}

Object.assign(process, { countersignWatch: watch });
watchOpening(fs, ['readFileSync', 'readFile', 'openSync', 'open', 'createReadStream']);
watchOpening(fs.promises, ['readFile', 'open']);
require('module').syncBuiltinESMExports();
