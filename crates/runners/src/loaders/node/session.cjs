// What Countersign asks of a Node.js process, and how the process reports back.
'use strict';

const fs = require('fs');
const path = require('path');

const probe = path.join(__dirname, '..', '..');
// Tests replace the functions of `fs`, so these are not looked up while they run.
const { openSync, writeSync } = fs;

/** Whether to run every test, and to exit 0 whether or not they pass. */
const keepGoing = fs.existsSync(path.join(probe, 'keep_going'));

/** The only test files to run, or `undefined` to run all. */
const selectedFiles = readSelectedFiles();

function readSelectedFiles() {
  const list = path.join(probe, 'only');
  if (!fs.existsSync(list)) return undefined;
  const lines = fs.readFileSync(list, 'utf8').split('\n').filter(Boolean);
  return [...new Set(lines.map((line) => line.split('\t')[0]))];
}

/**
 * The file with this ending that belongs to this process, in the folder that Countersign reads.
 * @param {string} ending
 */
function outputFile(ending) {
  return path.join(probe, 'out', `${process.pid}.${ending}`);
}

/** @typedef {(event: object) => void} Emit writes one of the events in `formats/events.rs`. */

/** @type {Map<string, number>} */
const descriptors = new Map();

/**
 * Begins a report. It is unfinished until it gets an `end` or a `report` event.
 * @param {string} runner the runner's id
 * @returns {Emit}
 */
function start(runner) {
  const descriptor = descriptors.get(runner) ?? openSync(outputFile(runner), 'a');
  descriptors.set(runner, descriptor);
  /** @type {Emit} */
  const emit = (event) => void writeSync(descriptor, `${JSON.stringify(event)}\n`);
  emit({ event: 'start' });
  return emit;
}

/** Keeps the processes that this one starts from reporting, as they belong to its tests. */
function silenceChildren() {
  process.env.COUNTERSIGN_NESTED = '1';
}

/**
 * Makes the edits that were kept until now, so that no linter that runs first can object to them.
 * @param {string} place the folder or the file to which this process keeps
 */
function writeLateEdits(place) {
  const listing = path.join(probe, 'late_edits');
  if (!fs.existsSync(listing)) return;
  for (const [file, text] of Object.entries(JSON.parse(fs.readFileSync(listing, 'utf8')))) {
    if (`${file}/`.startsWith(`${place}/`)) fs.writeFileSync(file, text);
  }
}

/**
 * Makes the process exit 0 if failed tests explain its exit code.
 * @param {() => boolean} hasFailedTests
 */
function ignoreFailedTestsOnExit(hasFailedTests) {
  process.on('exit', () => {
    // Unlike `exit`, this lets no other listener set the code again.
    if (hasFailedTests()) /** @type {any} */ (process).reallyExit(0);
  });
}

/**
 * The start of a value's text, with no half of a surrogate pair, which is no valid JSON text.
 * @param {unknown} value
 */
function shortText(value) {
  return Buffer.from(String(value).slice(0, 2000)).toString();
}

module.exports = {
  keepGoing,
  selectedFiles,
  outputFile,
  start,
  silenceChildren,
  writeLateEdits,
  ignoreFailedTestsOnExit,
  shortText,
};
