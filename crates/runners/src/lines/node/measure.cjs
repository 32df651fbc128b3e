// Marks the changed lines that this thread of Node.js runs, from V8's own counts for each block.
//
// Reading the counts resets them, and the project's own coverage tool may be using them too. So
// while it does, they are only read along with it.
'use strict';

const { readdirSync } = require('fs');
const inspector = require('inspector');
const path = require('path');
const v8 = require('v8');
const { threadId } = require('worker_threads');
const endings = require('./endings.cjs');
const { attempt, mark, readText, unsavedList } = require('./marks.cjs');
const { toPath, filesIn, findOffsets } = require('./positions.cjs');

/** @typedef {import('./marks.cjs').WatchedFile} WatchedFile */
/** @typedef {import('inspector').Profiler.ScriptCoverage} ScriptCoverage */

const PRECISE = { callCount: true, detailed: true };
const probe = path.join(__dirname, '..', '..');
// Tests replace `Date`, and change the variables and the folder.
const { now } = Date;
const coverageFolder = process.env.NODE_V8_COVERAGE && path.resolve(process.env.NODE_V8_COVERAGE);
const { post, disconnect } = inspector.Session.prototype;
const session = new inspector.Session();

/** @type {Map<string, WatchedFile[]>} */
const filesByUrl = new Map();
/** @type {Map<string, {script: string, hash: string, files: WatchedFile[]}>} */
const scriptsById = new Map();
/** @type {Map<string, import('./positions.cjs').Offsets | undefined>} */
const offsetsByHash = new Map();
/** The sessions of the project's own tools that are counting. */
const otherSessions = new Set();

/**
 * Sends a command to this thread's own inspector, which answers at once.
 * @param {string} method
 * @param {object} parameters
 * @returns {any}
 */
function ask(method, parameters = {}) {
  let answer;
  /** @type {(error: unknown, result: unknown) => void} */
  const keep = (_, result) => (answer = result);
  Reflect.apply(post, session, [method, parameters, keep]);
  return answer;
}

/** @param {import('inspector').Debugger.ScriptParsedEventDataType} event */
function noticeScript({ url, scriptId, hash, sourceMapURL }) {
  const script = toPath(url);
  if (script.startsWith(probe)) return;
  const files = filesByUrl.get(url) ?? filesIn(script, sourceMapURL);
  filesByUrl.set(url, files);
  if (files.length === 0) return;
  if (scriptsById.size === 0) endings.saveBeforeEnd(save);
  scriptsById.set(scriptId, { script, hash, files });
  for (const file of files) {
    mark(`${file.index}.loaded`);
    unsavedList(process.pid, threadId).add(file);
  }
}

/**
 * Whether the innermost range around `offset` has run.
 * @param {import('inspector').Profiler.CoverageRange[]} ranges the shortest first
 * @param {number} offset
 */
function hasRun(ranges, offset) {
  const range = ranges.find((range) => range.startOffset <= offset && offset < range.endOffset);
  return range !== undefined && range.count > 0;
}

/** @param {ScriptCoverage[]} counts */
function markLines(counts) {
  for (const { scriptId, functions } of counts) {
    const known = scriptsById.get(scriptId);
    if (!known) continue;
    // Of two ranges of one length, the later is the inner one.
    const ranges = functions.flatMap((counted) => counted.ranges).reverse();
    ranges.sort((a, b) => a.endOffset - a.startOffset - (b.endOffset - b.startOffset));
    for (const file of known.files) {
      const key = `${file.index} ${known.hash}`;
      if (!offsetsByHash.has(key)) {
        const source = ask('Debugger.getScriptSource', { scriptId })?.scriptSource;
        offsetsByHash.set(
          key,
          attempt(() => findOffsets(file, known.script, source)),
        );
      }
      const offsets = offsetsByHash.get(key);
      if (!offsets) mark(`${file.index}.unseen`);
      for (const [line, places] of offsets ?? []) {
        const ran = places.some((offset) => hasRun(ranges, offset));
        mark(`${file.index}.${ran ? 'ran' : 'missed'}.${line}`);
        if (ran) offsets?.delete(line);
      }
    }
  }
}

/**
 * Has Node.js write the counts for the tool that set `NODE_V8_COVERAGE`, and reads them there.
 * @param {string} folder
 * @returns {ScriptCoverage[]}
 */
function takeCountsThroughFiles(folder) {
  v8.takeCoverage();
  // The files are named by the millisecond, and a later one must not replace this one.
  const written = now();
  while (now() === written);
  const own = new RegExp(`^coverage-${process.pid}-\\d+-${threadId}\\.json$`);
  const names = readdirSync(folder).filter((name) => own.test(name));
  if (names.length === 0) throw new Error('Node.js has written no counts');
  return names.flatMap((name) => JSON.parse(readText(path.join(folder, name)) ?? '').result);
}

function takeCounts() {
  if (scriptsById.size === 0) return;
  if (coverageFolder) markLines(takeCountsThroughFiles(coverageFolder));
  else markLines(ask('Profiler.takePreciseCoverage').result);
}

/** Marks the lines that have run so far. If that fails, the files stay listed as unsaved. */
function save() {
  attempt(() => {
    takeCounts();
    unsavedList(process.pid, threadId).remove();
  });
}

/** Reads the counts whenever another session takes them, or is about to discard them. */
function followOtherSessions() {
  /** @type {any} */
  const prototype = inspector.Session.prototype;
  /**
   * @param {unknown} other
   * @param {() => unknown} stop
   */
  const countPast = (other, stop) => {
    otherSessions.delete(other);
    if (otherSessions.size === 0) attempt(takeCounts);
    const result = stop();
    if (otherSessions.size === 0) ask('Profiler.startPreciseCoverage', PRECISE);
    return result;
  };
  prototype.post = function (/** @type {any[]} */ ...args) {
    const send = () => Reflect.apply(post, this, args);
    const [method] = args;
    if (method === 'Profiler.startPreciseCoverage') {
      if (otherSessions.size === 0) attempt(takeCounts);
      otherSessions.add(this);
    } else if (method === 'Profiler.takePreciseCoverage' && typeof args.at(-1) === 'function') {
      const callback = args.pop();
      args.push((/** @type {unknown} */ error, /** @type {any} */ answer) => {
        attempt(() => markLines(answer.result));
        callback(error, answer);
      });
    } else if (/^Profiler\.(stopPreciseCoverage|disable)$/.test(method)) {
      return countPast(this, send);
    }
    return send();
  };
  prototype.disconnect = function () {
    const stop = () => Reflect.apply(disconnect, this, []);
    return otherSessions.has(this) ? countPast(this, stop) : stop();
  };
}

/** From version 5, Vitest gives a script its source map only if it finds an open inspector. */
function askVitestForSourceMaps() {
  const { url } = inspector;
  const isVitestAsking = () => /isInspectorOpen .*\/vitest\//.test(new Error().stack ?? '');
  Object.assign(inspector, { url: () => url() ?? (isVitestAsking() ? '' : undefined) });
}

function start() {
  session.connect();
  if (!coverageFolder) {
    ask('Profiler.enable');
    ask('Profiler.startPreciseCoverage', PRECISE);
  }
  session.on('Debugger.scriptParsed', ({ params }) => attempt(() => noticeScript(params)));
  ask('Debugger.enable');
  ask('Debugger.setSkipAllPauses', { skip: true });
  followOtherSessions();
  askVitestForSourceMaps();
}

module.exports = { start };
