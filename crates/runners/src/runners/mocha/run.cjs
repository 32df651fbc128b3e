// Follows one instance of Mocha from the loading of its files to its end.
'use strict';

const path = require('path');

const session = require('../../loaders/node/session.cjs');

/**
 * A suite and all the suites in it, in the order in which they run.
 * @param {any} suite
 * @returns {any[]}
 */
function suitesIn(suite) {
  return [suite, ...suite.suites.flatMap(suitesIn)];
}

/** @param {any} suite */
function testsIn(suite) {
  return suitesIn(suite).flatMap((inner) => inner.tests);
}

/** @param {string | undefined} file */
function isSelected(file) {
  const { selectedFiles } = session;
  return !selectedFiles || (file !== undefined && selectedFiles.includes(path.resolve(file)));
}

/** @param {any} error */
function describeError(error) {
  return error?.message === undefined ? error : `${error.name ?? 'Error'}: ${error.message}`;
}

class MochaRun {
  /** @param {any} mocha */
  constructor(mocha) {
    this.mocha = mocha;
    /** Whether this process only hands files to the workers of `--parallel`. */
    this.hasWorkers = mocha._runnerClass?.name === 'ParallelBufferedRunner';
    /** @type {Set<any>} The tests that are due to run, and have no result yet. */
    this.dueTests = new Set();
    /** @type {Set<any>} */
    this.reportedTests = new Set();
    /** @type {Map<any, string>} Why a hook has failed, by the suite that this has stopped. */
    this.hookFailures = new Map();
    /** @type {string} The file that gets the blame for a failure that has none of its own. */
    this.lastFile = mocha.files[0] ?? '';
    this.hasFailed = false;
    /** Whether the report accounts for every test, and so may be ended. */
    this.isComplete = true;
    this.hasEnded = false;

    if (!mocha.isWorker) session.writeLateEdits(process.cwd());
    this.emit = session.start('mocha');
    if (!this.hasWorkers) session.silenceChildren();
  }

  /**
   * Loads the files one at a time, as Mocha does not say which one it cannot load. Files that are
   * not selected are loaded too: they may define hooks and globals for the others.
   * @param {() => Promise<void>} load loads the files in `mocha.files`
   */
  async loadFiles(load) {
    const { files, suite: root } = this.mocha;
    try {
      for (const file of files) {
        const defined = { suites: root.suites.length, tests: root.tests.length };
        this.mocha.files = [file];
        try {
          await load();
        } catch (error) {
          this.failFile(file, describeError(error));
          if (!session.keepGoing && isSelected(file)) {
            this.end();
            throw error;
          }
          this.undoLoading(defined);
        }
      }
    } finally {
      this.mocha.files = files;
    }
  }

  /**
   * Forgets what a file has defined before it threw.
   * @param {{suites: number, tests: number}} defined how much the root suite had before that file
   */
  undoLoading(defined) {
    const root = this.mocha.suite;
    root.suites.length = defined.suites;
    root.tests.length = defined.tests;
    // The interface may still be inside a `describe` of that file, and would nest the next in it.
    root.removeAllListeners('pre-require');
    root.removeAllListeners('require');
    this.mocha.ui(this.mocha.options.ui);
  }

  /**
   * Gets ready for `mocha.run`, and returns the callback to give it.
   * @param {((failures: unknown) => void) | undefined} done
   */
  prepare(done) {
    const { mocha } = this;
    if (this.hasWorkers) mocha.files = mocha.files.filter(isSelected);

    // Only a reporter is given the runner before its first event, in every version of Mocha.
    /** @type {any} */
    let runner;
    const UsersReporter = mocha._reporter;
    const observe = (/** @type {any} */ created) => this.observe((runner = created));
    mocha._reporter = function (/** @type {unknown[]} */ ...args) {
      mocha._reporter = UsersReporter;
      observe(args[0]);
      return new UsersReporter(...args);
    };

    if (!session.keepGoing || mocha.isWorker) return done;
    // What is left is a failure of a global fixture, which must still fail the command.
    return (/** @type {any} */ failures) => done?.(Math.max(0, failures - runner.failures));
  }

  /** @param {any} runner */
  observe(runner) {
    if (this.hasWorkers) {
      this.observeWorkers(runner);
      return;
    }
    const root = runner.suite;
    const { filterOnly } = root;
    /** @type {any[]} */
    let beforeOnly = [];
    root.filterOnly = function () {
      beforeOnly = testsIn(root);
      return filterOnly.call(this);
    };
    runner.on('start', () => this.begin(runner, beforeOnly));
    runner.on('pass', (/** @type {any} */ test) => {
      if (this.mocha.options.dryRun) this.report(test, 'skipped', 'this is a dry run');
      else this.report(test, 'passed');
    });
    runner.on('pending', (/** @type {any} */ test) => this.report(test, 'skipped'));
    runner.on('fail', (/** @type {any} */ runnable, /** @type {unknown} */ error) =>
      this.fail(runnable, describeError(error)),
    );
    runner.on('suite end', (/** @type {any} */ suite) => this.endSuite(suite));
    runner.on('end', () => this.endTests());
  }

  /**
   * The workers report their own tests, so only a worker's death is left to report.
   * @param {any} runner
   */
  observeWorkers(runner) {
    runner.on('fail', (/** @type {any} */ runnable, /** @type {any} */ error) => {
      if (runnable.type === 'test' || runnable.type === 'hook') return;
      if (runnable.file) this.failFile(runnable.file, describeError(error));
      else this.isComplete = false;
    });
    runner.on('end', () => this.end());
  }

  /**
   * Applies Countersign's request to the suites, and notes which tests are due.
   * @param {any} runner
   * @param {any[]} beforeOnly all tests, if `.only` has removed some of them
   */
  begin(runner, beforeOnly) {
    for (const suite of suitesIn(runner.suite)) {
      if (session.keepGoing || session.selectedFiles) suite.bail(false);
      suite.tests = suite.tests.filter((/** @type {any} */ test) => isSelected(test.file));
    }
    // What `--grep` leaves out is the user's choice, and is not counted.
    const isWanted = (/** @type {any} */ test) =>
      runner._grep.test(test.fullTitle()) !== Boolean(runner._invert);
    // Testing a global or sticky pattern would change what it matches next.
    const isStateful = runner._grep.global || runner._grep.sticky;
    const kept = new Set(testsIn(runner.suite));
    if (!isStateful) this.dueTests = new Set([...kept].filter(isWanted));
    for (const test of beforeOnly) {
      if (!kept.has(test) && isSelected(test.file) && (isStateful || isWanted(test))) {
        this.report(test, 'skipped', 'another test is marked with `.only`');
      }
    }
  }

  /**
   * @param {any} test
   * @param {string} outcome
   * @param {unknown} message
   */
  report(test, outcome, message = '') {
    // Each retry runs a copy of the test.
    const original = test.retriedTest?.() ?? test;
    this.dueTests.delete(original);
    this.reportedTests.add(original);
    this.lastFile = test.file ?? this.lastFile;
    const name = test.titlePath().filter(Boolean).join('::');
    const file = path.resolve(this.lastFile);
    this.emit({ event: 'test', file, name, outcome, message: session.shortText(message) });
  }

  /**
   * @param {string | undefined} file
   * @param {unknown} cause
   */
  failFile(file, cause) {
    this.hasFailed = true;
    const place = path.resolve(file ?? this.lastFile);
    const message = session.shortText(cause);
    this.emit({ event: 'test', file: place, name: '', outcome: 'failed', message });
  }

  /**
   * @param {any} runnable a test, a hook, or what Mocha makes up for an error outside both
   * @param {unknown} cause
   */
  fail(runnable, cause) {
    this.hasFailed = true;
    if (runnable.type === 'test' && !this.reportedTests.has(runnable.retriedTest?.() ?? runnable)) {
      this.report(runnable, 'failed', cause);
      return;
    }
    const message = `${runnable.title}: ${session.shortText(cause)}`;
    if (runnable.type === 'hook' && !this.hookFailures.has(runnable.parent)) {
      this.hookFailures.set(runnable.parent, message);
      // The tests that it was to prepare fail in its place, when its suite ends.
      const prepares = runnable.title.startsWith('"before');
      if (prepares && this.stoppedTests(runnable.parent).some((test) => !test.isPending())) return;
    }
    // That leaves a hook that cleans up, and a test that throws after its result was reported.
    this.failFile(runnable.file, message);
  }

  /** @param {any} suite */
  stoppedTests(suite) {
    return testsIn(suite).filter((test) => this.dueTests.has(test));
  }

  /**
   * After a hook has failed, Mocha drops the rest of its suite without a word.
   * @param {any} suite
   */
  endSuite(suite) {
    const message = this.hookFailures.get(suite);
    if (message === undefined) return;
    for (const test of this.stoppedTests(suite)) {
      if (test.isPending()) this.report(test, 'skipped');
      else this.report(test, 'failed', message);
    }
  }

  endTests() {
    // Tests may be left over after a failure, as with `--bail`, but not if all were asked for.
    if (this.dueTests.size > 0 && (session.keepGoing || !this.hasFailed)) {
      this.isComplete = false;
    }
    for (const test of [...this.dueTests]) this.report(test, 'not_run');
    this.end();
  }

  end() {
    this.hasEnded = true;
    if (this.isComplete) this.emit({ event: 'end' });
  }
}

module.exports = { MochaRun };
