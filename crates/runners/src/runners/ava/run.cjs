// Follows one run of AVA, from its list of files to its end.
'use strict';

const session = require('../../loaders/node/session.cjs');

/** The events that fail a file and belong to none of its tests, each with what it means. */
const FILE_FAILURES = new Map([
  ['uncaught-exception', 'Uncaught exception'],
  ['unhandled-rejection', 'Unhandled rejection'],
  ['internal-error', 'Internal error'],
  ['missing-ava-import', 'The file does not import AVA'],
  ['process-exit', 'The code called `process.exit`'],
  ['worker-failed', 'The worker failed'],
]);

/** @param {any} error an error as AVA has serialised it */
function describeError(error) {
  const details = error.formattedDetails ?? error.values ?? [];
  const lines = details.map((/** @type {any} */ part) => `${part.label}\n${part.formatted}`);
  if (error.message && !lines[0]?.startsWith(error.message)) {
    lines.unshift(`${error.name}: ${error.message}`);
  }
  return lines.join('\n') || (error.formattedError ?? error.formatted ?? error.assertion ?? '');
}

/** What is known about the tests of one file. */
class FileState {
  /** @type {Set<string>} The tests that are declared, and that AVA has not chosen to run. */
  unselected = new Set();
  /** @type {Set<string>} The tests that are due to run, and have no result yet. */
  due = new Set();
  /** @type {string | undefined} Why a hook has failed. */
  hookFailure;
  /** @type {boolean} Whether the file has failed as a whole. */
  hasFailed = false;
}

class AvaRun {
  /** @param {boolean} matchesTitles whether the user leaves tests out with `--match` */
  constructor(matchesTitles) {
    this.matchesTitles = matchesTitles;
    /** @type {Map<string, FileState>} */
    this.files = new Map();
    this.hasFailedTests = false;
    /** Whether the report accounts for every test, and so may be ended. */
    this.isComplete = true;
    this.emit = session.start('ava');
    session.silenceChildren();
  }

  /** @param {{files: string[], status: any}} plan */
  begin({ files, status }) {
    const { selectedFiles } = session;
    if (selectedFiles) {
      // AVA goes on to run the files of this very array.
      files.splice(0, Infinity, ...files.filter((file) => selectedFiles.includes(file)));
    }
    const { emitStateChange, suggestExitCode } = status;
    status.emitStateChange = (/** @type {any} */ event) => {
      emitStateChange.call(status, event);
      this.observe(event);
    };
    status.suggestExitCode = (/** @type {unknown} */ circumstances) => {
      // A later part of the command may have the selected tests.
      if (selectedFiles && files.length === 0) return 0;
      if (session.keepGoing && this.hasFailedTests && this.isComplete) return 0;
      return suggestExitCode.call(status, circumstances);
    };
  }

  /** @param {any} event */
  observe(event) {
    const { type, testFile: file, title } = event;
    if (type === 'timeout') {
      for (const [waiting, state] of this.files) {
        this.reportDueTests(waiting, state, 'failed', `Timed out after ${event.period} ms`);
      }
    }
    if (file === undefined) {
      if (['internal-error', 'shared-worker-error', 'interrupt'].includes(type)) {
        this.isComplete = false;
      }
      return;
    }
    const state = this.files.get(file) ?? new FileState();
    this.files.set(file, state);
    if (type === 'declared-test') {
      state.unselected.add(title);
    } else if (type === 'selected-test') {
      state.unselected.delete(title);
      if (event.skip || event.todo) this.report(file, title, 'skipped');
      else state.due.add(title);
    } else if (type === 'test-passed') {
      state.due.delete(title);
      this.report(file, title, event.knownFailing ? 'expected_failure' : 'passed');
    } else if (type === 'test-failed') {
      state.due.delete(title);
      this.report(file, title, 'failed', describeError(event.err));
    } else if (type === 'hook-failed') {
      state.hookFailure ??= `${title}: ${describeError(event.err)}`;
    } else if (FILE_FAILURES.has(type)) {
      this.failFile(file, state, event.err ? describeError(event.err) : FILE_FAILURES.get(type));
    }
  }

  /**
   * @param {string} file
   * @param {string} name
   * @param {string} outcome
   * @param {unknown} message
   */
  report(file, name, outcome, message = '') {
    if (outcome === 'failed') this.hasFailedTests = true;
    this.emit({ event: 'test', file, name, outcome, message: session.shortText(message) });
  }

  /**
   * @param {string} file
   * @param {FileState} state
   * @param {unknown} cause
   */
  failFile(file, state, cause) {
    state.hasFailed = true;
    this.report(file, '', 'failed', cause);
  }

  /**
   * @param {string} file
   * @param {FileState} state
   * @param {string} outcome
   * @param {string} [message]
   */
  reportDueTests(file, state, outcome, message) {
    for (const title of state.due) this.report(file, title, outcome, message);
    state.due.clear();
  }

  end() {
    for (const [file, state] of this.files) {
      // The tests that a hook was to prepare fail in its place. One that cleans up fails its file.
      if (state.hookFailure !== undefined && state.due.size > 0) {
        this.reportDueTests(file, state, 'failed', state.hookFailure);
      } else if (state.hookFailure !== undefined) {
        this.failFile(file, state, state.hookFailure);
      }
      if (!this.matchesTitles && !state.hasFailed) {
        for (const title of state.unselected) {
          this.report(file, title, 'skipped', 'another test is marked with `.only`');
        }
      }
    }
    for (const [file, state] of this.files) {
      // Tests may be left over after a failure, as with `--fail-fast`, but not if all were asked for.
      const isExplained = state.hasFailed || (this.hasFailedTests && !session.keepGoing);
      if (state.due.size > 0 && !isExplained) this.isComplete = false;
      this.reportDueTests(file, state, 'not_run');
    }
    if (this.isComplete) this.emit({ event: 'end' });
  }
}

module.exports = { AvaRun };
