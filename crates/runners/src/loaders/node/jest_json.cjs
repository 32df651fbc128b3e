// For the runners that take Jest's options and write its JSON report when they end.
'use strict';

const fs = require('fs');

const session = require('./session.cjs');

const RUNS_NO_TESTS = /^(--(version|help|listTests|clearCache|showConfig|init)|list|bench|init)$/;

/** Whether this process is asked to run tests, and not for something else. */
function runsTests() {
  return !process.argv.slice(2).some((arg) => RUNS_NO_TESTS.test(arg));
}

/**
 * Where the user's own `--outputFile` option is, or -1.
 * @param {string[]} args
 */
function findOutputFileOption(args) {
  return args.findIndex((arg) => /^--outputFile(=|$)/.test(arg));
}

/** @param {string[]} args */
function withoutBail(args) {
  const isBail = (/** @type {string} */ arg) => /^(--bail|-b)(=|$)/.test(arg);
  const isCount = (/** @type {number} */ at) =>
    isBail(args[at - 1] ?? '') && /^\d+$/.test(args[at]);
  return args.filter((arg, at) => !isBail(arg) && !isCount(at));
}

/**
 * Gives the runner its arguments, and tells Countersign where the report will be.
 * @param {string} runner the runner's id
 * @param {string[]} args the user's arguments
 * @param {string[]} added the arguments that make the runner write the report
 * @param {string} report
 */
function start(runner, args, added, report) {
  if (session.keepGoing || session.selectedFiles) {
    args = withoutBail(args);
    const tolerant = ['--bail=0', '--passWithNoTests'].filter((arg) => !args.includes(arg));
    added = [...tolerant, ...added];
  }
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  process.argv.splice(2, Infinity, ...args.slice(0, end), ...added, ...args.slice(end));

  session.writeLateEdits(process.cwd());
  const emit = session.start(runner);
  emit({ event: 'report', file: report });
  session.silenceChildren();
  if (session.keepGoing) {
    session.ignoreFailedTestsOnExit(
      () => fs.existsSync(report) && /"status": ?"failed"/.test(fs.readFileSync(report, 'utf8')),
    );
  }
}

module.exports = { runsTests, findOutputFileOption, start };
