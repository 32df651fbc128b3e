// Reports each result of node:test. That runner announces its results on a stream, as the events
// that its reporters get, so the plug-in listens to all streams.
'use strict';

const session = require('../../loaders/node/session.cjs');

/** Whether `node --test` has started this process for one test file. */
const isChild = process.env.NODE_TEST_CONTEXT !== undefined;
const mainFile = process.argv[1] ?? '';

/** @param {unknown} mark the value of a test's `skip` or `todo` option */
function isSet(mark) {
  return mark !== undefined && mark !== false;
}

/**
 * @param {any} data
 * @param {unknown} error
 */
function outcomeOf(data, error) {
  if (isSet(data.skip)) return 'skipped';
  if (isSet(data.todo) || data.expectFailure) return 'expected_failure';
  return error ? 'failed' : 'passed';
}

class Reporter {
  constructor() {
    /** @type {import('../../loaders/node/session.cjs').Emit | undefined} */
    this.emit = undefined;
    /** @type {string[]} The names of the running test and of its groups, the outermost first. */
    this.names = [];
    this.hasFailed = false;
    this.hidesFailures = false;
  }

  start() {
    if (this.emit) return;
    this.emit = session.start('node');
    session.silenceChildren();
  }

  end() {
    this.emit?.({ event: 'end' });
  }

  /** Keeps failed tests from failing the command, if Countersign has asked for that. */
  hideFailures() {
    if (!session.keepGoing || this.hidesFailures) return;
    this.hidesFailures = true;
    // The parent would learn of the failures from the output.
    if (isChild) process.stdout.write = () => true;
    session.ignoreFailedTestsOnExit(() => this.hasFailed);
  }

  /** @param {unknown} cause */
  failFile(cause) {
    this.hasFailed = true;
    const message = session.shortText(cause);
    this.emit?.({ event: 'test', file: mainFile, name: '', outcome: 'failed', message });
  }

  /**
   * @param {string} type
   * @param {any} data
   */
  observe(type, data) {
    this.start();
    this.hideFailures();
    if (type === 'test:start') {
      this.names.splice(data.nesting, Infinity, data.name);
    } else if (type === 'test:plan' && data.nesting === 0) {
      this.end();
    } else if (
      type === 'test:diagnostic' &&
      /^Error: .* asynchronous activity/.test(data.message)
    ) {
      this.failFile(data.message);
    } else if (type === 'test:pass' || type === 'test:fail') {
      this.reportResult(data);
    }
  }

  /** @param {any} data */
  reportResult(data) {
    // A group fails whenever one of its tests does, which is no failure of its own.
    const failure = data.details?.error;
    const error = failure?.failureType === 'subtestsFailed' ? undefined : failure;
    // The tests of a skipped group are never defined, so the group is reported in their place.
    if (data.details?.type === 'suite' && !data.skip) {
      if (error) this.failFile(error.cause ?? error);
      return;
    }
    if (error) this.hasFailed = true;
    const reason = [data.skip, data.todo].find((mark) => typeof mark === 'string') ?? '';
    const source = String(data.file ?? mainFile).replace(/^file:\/\//, '');
    this.emit?.({
      event: 'test',
      file: isChild ? mainFile : source,
      name: [...this.names.slice(0, data.nesting), data.name].join('::'),
      outcome: outcomeOf(data, error),
      source,
      line: data.line,
      message: session.shortText(error ? (error.cause ?? error) : reason),
    });
  }
}

/** @param {Reporter} reporter */
function listenToTestStreams(reporter) {
  const { prototype } = require('stream').Readable;
  const inherited = Object.getPrototypeOf(prototype);
  prototype.emit = function (/** @type {any[]} */ ...args) {
    const isTestEvent = typeof args[0] === 'string' && args[0].startsWith('test:');
    if (isTestEvent && this.constructor.name === 'TestsStream') reporter.observe(args[0], args[1]);
    return inherited.emit.apply(this, args);
  };
}

/**
 * Has the parent of `node --test` start an empty command for each file that is not selected, which
 * costs far less than a Node.js that exits at once.
 * @param {string[]} selectedFiles
 */
function skipOtherFiles(selectedFiles) {
  const { resolve } = require('path');
  /** @type {any} */
  const prototype = require('child_process').ChildProcess.prototype;
  const { spawn } = prototype;
  prototype.spawn = function (/** @type {any} */ options) {
    const isForTestFile = options.envPairs?.some((/** @type {string} */ pair) =>
      pair.startsWith('NODE_TEST_CONTEXT='),
    );
    const isSelected = options.args.some((/** @type {string} */ arg) =>
      selectedFiles.includes(resolve(options.cwd ?? '', arg)),
    );
    if (!isForTestFile || isSelected) return spawn.call(this, options);
    return spawn.call(this, { ...options, file: '/bin/sh', args: ['sh', '-c', ':'] });
  };
}

function attach() {
  // Such a process only repeats what its children report.
  const isParent =
    process.execArgv.includes('--test') &&
    !isChild &&
    !/isolation[= ]none/.test(process.execArgv.join(' '));
  if (isParent) {
    if (session.selectedFiles) skipOtherFiles(session.selectedFiles);
    return;
  }

  const reporter = new Reporter();
  if (isChild) {
    if (session.selectedFiles && !session.selectedFiles.includes(mainFile)) process.exit(0);
    session.writeLateEdits(mainFile);
    reporter.start();
  }
  listenToTestStreams(reporter);
  // A file that has no tests ends by itself, and one that cannot be loaded throws.
  process.on('beforeExit', () => {
    if (reporter.names.length === 0) reporter.end();
  });
  process.on('uncaughtExceptionMonitor', (error) => {
    if (!reporter.emit || reporter.names.length > 0) return;
    reporter.failFile(error);
    reporter.end();
    reporter.hideFailures();
  });
}

module.exports = { entry: null, attach };
