// Has Jest, Vitest and node:test report each test to Countersign. Every Node.js process loads it.
'use strict';

const fs = require('fs');
const path = require('path');

const probe = path.dirname(__dirname);
// Run every test, and exit 0 whether or not they pass.
const lenient = fs.existsSync(path.join(probe, 'lenient'));
const only = require('./selection.cjs').files;
const { writeSync } = fs;

/**
 * @param {string} runner
 * @returns {(event: object) => void}
 */
function startSession(runner) {
  const descriptor = fs.openSync(path.join(probe, 'out', `${process.pid}.events`), 'a');
  const emit = (/** @type {object} */ event) =>
    void writeSync(descriptor, `${JSON.stringify(event)}\n`);
  emit({ event: 'start', runner });
  process.env.COUNTERSIGN_NESTED = '1';
  return emit;
}

/**
 * Some edits are made only now, so that no linter that runs first can object to them.
 * @param {string} place the folder or the file to which this process keeps
 */
function writeLateFiles(place) {
  const listing = path.join(probe, 'late');
  const files = fs.existsSync(listing) ? JSON.parse(fs.readFileSync(listing, 'utf8')) : {};
  for (const [file, text] of Object.entries(files)) {
    if (`${file}/`.startsWith(`${place}/`)) fs.writeFileSync(file, text);
  }
}

/** @param {() => boolean} hasFailedTests whether those, and nothing else, may be the cause */
function exitWithSuccess(hasFailedTests) {
  // Unlike `exit`, this lets no other listener set the code again.
  process.on('exit', () => hasFailedTests() && /** @type {any} */ (process).reallyExit(0));
}

/**
 * @param {'jest' | 'vitest'} runner
 * @param {string} script
 */
function attachToCommand(runner, script) {
  const manifest = path.join(path.dirname(script), runner === 'jest' ? '..' : '.', 'package.json');
  const major = parseInt(require(manifest).version, 10);
  let args = process.argv.slice(2);
  const runsNoTests = /^(--(version|help|listTests|clearCache|showConfig|init)|list|bench|init)$/;
  if (args.some((arg) => runsNoTests.test(arg))) return;
  if (lenient || only) {
    const isBail = (/** @type {string} */ arg) => /^(--bail|-b)(=|$)/.test(arg);
    args = args.filter(
      (arg, at) => !isBail(arg) && !(isBail(args[at - 1] ?? '') && /^\d+$/.test(arg)),
    );
  }

  let report = path.join(probe, 'out', `${process.pid}.json`);
  const own = args.findIndex((arg) => /^--outputFile(=|$)/.test(arg));
  const added =
    lenient || only ? ['--bail=0', '--passWithNoTests'].filter((arg) => !args.includes(arg)) : [];
  if (runner === 'jest') {
    if (own >= 0) report = path.resolve(args[own].split('=')[1] ?? args[own + 1]);
    added.push(
      '--json',
      '--testLocationInResults',
      ...(own >= 0 ? [] : [`--outputFile=${report}`]),
    );
    if (only) added.push(`--filter=${path.join(__dirname, 'selection.cjs')}`, '--coverage=false');
    process.env.COUNTERSIGN_JEST = String(major);
  } else {
    if (own >= 0) args.splice(own, args[own].includes('=') ? 1 : 2);
    if (!args.some((arg) => arg.startsWith('--reporter'))) added.push('--reporter=default');
    added.push('--reporter=json', `--outputFile.json=${report}`, ...(only ?? []));
    if (major >= 3) added.push('--includeTaskLocation');
  }
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  process.argv.splice(2, Infinity, ...args.slice(0, end), ...added, ...args.slice(end));
  writeLateFiles(process.cwd());
  startSession(runner)({ event: 'report', file: report });
  const hasFailedTests = () =>
    fs.existsSync(report) && /"status": ?"failed"/.test(fs.readFileSync(report, 'utf8'));
  if (lenient) exitWithSuccess(hasFailedTests);
}

/**
 * The start of a value's text, with no half of a surrogate pair, which is no valid JSON text.
 * @param {unknown} value
 */
function shortText(value) {
  return Buffer.from(String(value).slice(0, 2000)).toString();
}

/** node:test announces each result on a stream, as the events that its reporters get. */
function attachToNodeTest() {
  const isChild = process.env.NODE_TEST_CONTEXT !== undefined;
  const entry = process.argv[1] ?? '';
  if (isChild && only && !only.includes(entry)) process.exit(0);
  if (isChild) writeLateFiles(entry);
  /** @type {((event: object) => void) | undefined} */
  let emit = isChild ? startSession('node') : undefined;
  /** @type {string[]} */
  const names = [];
  let isQuiet = false;
  let hasFailed = false;
  const quieten = () => {
    // The parent would learn of the failures from the output.
    if (isChild) process.stdout.write = () => true;
    exitWithSuccess(() => hasFailed);
    isQuiet = true;
  };
  /** @param {unknown} cause */
  const failFile = (cause) => {
    hasFailed = true;
    emit?.({ event: 'test', file: entry, name: '', outcome: 'failed', message: shortText(cause) });
  };

  /**
   * @param {string} type
   * @param {any} data
   */
  const observe = (type, data) => {
    emit ??= startSession('node');
    if (lenient && !isQuiet) quieten();
    if (type === 'test:start') names.splice(data.nesting, Infinity, data.name);
    if (type === 'test:plan' && data.nesting === 0) emit({ event: 'end' });
    if (type === 'test:diagnostic' && /^Error: .* asynchronous activity/.test(data.message))
      failFile(data.message);
    if (type !== 'test:pass' && type !== 'test:fail') return;
    // A group fails whenever one of its tests does, which is no failure of its own.
    const error =
      data.details?.error?.failureType === 'subtestsFailed' ? undefined : data.details?.error;
    // The tests of a skipped group are never defined, so the group is reported in their place.
    if (data.details?.type === 'suite' && !data.skip)
      return error && failFile(error.cause ?? error);
    hasFailed ||= Boolean(error);
    const plain = error ? 'failed' : 'passed';
    const isExpected = (data.todo !== undefined && data.todo !== false) || data.expectFailure;
    const isSkipped = data.skip !== undefined && data.skip !== false;
    const reason = [data.skip, data.todo].find((mark) => typeof mark === 'string') ?? '';
    const source = String(data.file ?? entry).replace(/^file:\/\//, '');
    emit({
      event: 'test',
      file: isChild ? entry : source,
      name: [...names.slice(0, data.nesting), data.name].join('::'),
      outcome: isSkipped ? 'skipped' : isExpected ? 'expected_failure' : plain,
      source,
      line: data.line,
      message: shortText(error ? (error.cause ?? error) : reason),
    });
  };

  const { prototype } = require('stream').Readable;
  const inherited = Object.getPrototypeOf(prototype);
  prototype.emit = function (/** @type {any[]} */ ...args) {
    if (
      typeof args[0] === 'string' &&
      args[0].startsWith('test:') &&
      this.constructor.name === 'TestsStream'
    ) {
      observe(args[0], args[1]);
    }
    return inherited.emit.apply(this, args);
  };
  // A file that has no tests ends by itself, and one that cannot be loaded throws.
  process.on('beforeExit', () => names.length === 0 && emit?.({ event: 'end' }));
  process.on('uncaughtExceptionMonitor', (error) => {
    if (!emit || names.length > 0) return;
    failFile(error);
    emit({ event: 'end' });
    if (lenient && !isQuiet) quieten();
  });
}

function attach() {
  const script =
    process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : '';
  const isParent =
    process.execArgv.includes('--test') &&
    process.env.NODE_TEST_CONTEXT === undefined &&
    !/isolation[= ]none/.test(process.execArgv.join(' '));
  if (/\/jest(-cli)?\/bin\/jest\.js$/.test(script)) attachToCommand('jest', script);
  else if (/\/vitest\/vitest\.mjs$/.test(script)) attachToCommand('vitest', script);
  else if (!isParent) attachToNodeTest();
}

if (process.env.COUNTERSIGN_NESTED === undefined && require('worker_threads').isMainThread)
  attach();
