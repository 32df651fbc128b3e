// Reports each result of AVA, beside the user's own reporter.
//
// The plug-in wraps the `run` method of AVA's `Api` class and adds no argument, so settings from
// any source keep their meaning.
'use strict';

const path = require('path');
const { pathToFileURL } = require('url');

/** @param {any} Api */
function wrapRun(Api) {
  const session = require('../../loaders/node/session.cjs');
  const { AvaRun } = require('./run.cjs');
  const { run } = Api.prototype;
  Api.prototype.run = async function (/** @type {unknown[]} */ ...args) {
    if (session.keepGoing || session.selectedFiles) this.options.failFast = false;
    session.writeLateEdits(this.options.projectDir);
    const ours = new AvaRun(this.options.match?.length > 0);
    // From AVA 8 on, an event is wrapped in an object.
    this.on('run', (/** @type {any} */ event) => ours.begin(event.data ?? event));
    const status = await run.apply(this, args);
    ours.end();
    return status;
  };
}

/** @param {string} script */
function attach(script) {
  const api = pathToFileURL(path.join(script, '..', '..', 'lib', 'api.js'));
  // An ES module cannot be loaded at once, so the main script has to wait.
  /** @type {any} */
  const Module = require('module');
  const { runMain } = Module;
  Module.runMain = async (/** @type {unknown[]} */ ...args) => {
    wrapRun((await import(api.href)).default);
    runMain(...args);
  };
}

module.exports = { entry: /\/ava\/entrypoints\/cli\.m?js$/, attach };
