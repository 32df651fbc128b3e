// The changed files, and the marks about them that `lines/marks.rs` describes.
'use strict';

const fs = require('fs');
const path = require('path');

// Tests replace the functions of `fs`, so these are not looked up while they run.
const { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync } = fs;

const marks = path.join(__dirname, '..', '..', 'out', 'lines');

/**
 * @typedef {object} WatchedFile
 * @property {number} index
 * @property {string} path
 * @property {string} text
 * @property {Map<number, number[]>} lines the columns of the words of each changed line
 */

/** @type {WatchedFile[]} */
const files = JSON.parse(readFileSync(path.join(__dirname, '..', 'javascript.json'), 'utf8')).map(
  (/** @type {any} */ file) => ({ ...file, lines: new Map(file.lines) }),
);

/** @type {Set<string>} */
const made = new Set();

/**
 * Calls `action`. Its failure only leaves a mark unmade, and must not fail a test.
 * @template T
 * @param {() => T} action
 */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** @param {string} name */
function mark(name) {
  if (made.has(name)) return;
  made.add(name);
  attempt(() => mkdirSync(`${marks}/${name}`));
}

/** @param {string} file a script that has no source map, and that may have been built */
function noteUnmapped(file) {
  attempt(() => appendFileSync(`${marks}/unmapped`, `${file}\n`));
}

/**
 * The file that lists what a thread has loaded, for as long as it has not saved its lines.
 * @param {number} pid
 * @param {number} threadId
 */
function unsavedList(pid, threadId) {
  const list = `${marks}/unsaved.${pid}.${threadId}`;
  return {
    exists: () => existsSync(list),
    add: (/** @type {WatchedFile} */ file) => appendFileSync(list, `${file.index}\n`),
    remove: () => rmSync(list, { force: true }),
  };
}

/** @param {string} file */
function readText(file) {
  return attempt(() => readFileSync(file, 'utf8').replace(/^\uFEFF/, ''));
}

module.exports = { files, attempt, mark, noteUnmapped, unsavedList, readText };
