// Starts measuring in a thread of Node.js, and keeps it going in the children that it starts.
'use strict';

const childProcess = require('child_process');
const path = require('path');
const { isMainThread } = require('worker_threads');
const endings = require('./endings.cjs');
const { attempt, mark } = require('./marks.cjs');

/** Unless a test starts them, these run none of the project's code. Counting would slow them. */
const OTHER_TOOL =
  /\/(npm|npx|pnpm|yarn|corepack|turbo|tsc|tsd|eslint|xo|prettier)(-cli)?(\.[cm]?js)?$/;
const probe = path.join(__dirname, '..', '..');

/**
 * The `NODE_OPTIONS` for a child that would have had `own`, or `undefined` if those can stay.
 * @param {unknown} program
 * @param {string | undefined} own
 */
function optionsWithPreload(program, own = '') {
  const isNode = /^"?[^ ]*(\bnode|\.[cm]?js)"?( |$)/.test(String(program));
  if (own.includes(probe) || (!isNode && program !== process.execPath)) return undefined;
  return `--require ${JSON.stringify(__filename)} ${own}`.trimEnd();
}

/** A test may give a child variables of its own, which then lack our `NODE_OPTIONS`. */
function followChildren() {
  endings.precede(childProcess.ChildProcess.prototype, 'spawn', (_, [{ file, args, envPairs }]) => {
    const at = envPairs.findIndex((/** @type {string} */ pair) => pair.startsWith('NODE_OPTIONS='));
    const program = args[1] === '-c' ? args[2] : file;
    const options = optionsWithPreload(program, envPairs[at]?.replace('NODE_OPTIONS=', ''));
    if (options) envPairs[at < 0 ? envPairs.length : at] = `NODE_OPTIONS=${options}`;
  });
  for (const name of ['spawnSync', 'execFileSync', 'execSync']) {
    endings.precede(childProcess, name, (_, args) => {
      const at = args.findIndex((arg) => arg?.env);
      const options = at > 0 && optionsWithPreload(args[0], args[at].env.NODE_OPTIONS);
      if (options) args[at] = { ...args[at], env: { ...args[at].env, NODE_OPTIONS: options } };
    });
  }
}

function start() {
  const script = process.argv[1] ?? '';
  const isInstalled = /\/(node_modules|bin|\.yarn)\//.test(script);
  const isPartOfTest = process.env.COUNTERSIGN_NESTED !== undefined;
  if (isMainThread && !isPartOfTest && isInstalled && OTHER_TOOL.test(script)) return true;
  // Bun and Deno have no counts, and a few builds of Node.js have no inspector.
  if (process.versions.bun || process.versions.deno || !process.features.inspector) return false;
  mark('javascript.started');
  endings.watchOwnExit();
  endings.askBeforeEndingOthers();
  followChildren();
  // The process that starts a child for each test file has no inspector, and runs no test itself.
  const startsTestFiles =
    process.execArgv.includes('--test') && !/isolation[= ]none/.test(process.execArgv.join(' '));
  if (!startsTestFiles) require('./measure.cjs').start();
  return true;
}

if (!attempt(start)) mark('javascript.unseen');
