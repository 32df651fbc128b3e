// Reports each result of Mocha, beside the user's own reporter.
//
// The plug-in wraps two methods of the `Mocha` class and adds no argument, so settings from any
// source keep their meaning. With `--parallel`, each worker reports the files that it runs.
'use strict';

const fs = require('fs');
const path = require('path');

/** The main scripts of Mocha's command, of the child that gets Node's flags, and of a worker. */
const ENTRY = /(?<=\/mocha)\/(bin\/_?mocha(\.js)?|lib\/(cli\/(cli|index)|nodejs\/worker)\.c?js)$/;

/** @param {string} script */
function attach(script) {
  const { MochaRun } = require('./run.cjs');
  const lib = path.join(script.replace(ENTRY, ''), 'lib');
  const main = ['mocha.cjs', 'mocha.js'].map((name) => path.join(lib, name)).find(fs.existsSync);
  if (main === undefined) return;
  const { prototype } = require(main);
  const { loadFilesAsync, run } = prototype;

  /** @type {InstanceType<typeof MochaRun> | undefined} */
  let current;
  /**
   * The run of this instance of Mocha, or `undefined` if a running test has made the instance.
   * @param {any} mocha
   */
  const runOf = (mocha) => {
    if (current === undefined || current.hasEnded) current = new MochaRun(mocha);
    return current.mocha === mocha ? current : undefined;
  };

  if (loadFilesAsync) {
    prototype.loadFilesAsync = function (/** @type {unknown[]} */ ...args) {
      const load = () => loadFilesAsync.apply(this, args);
      const ours = runOf(this);
      return ours ? ours.loadFiles(load) : load();
    };
  }
  prototype.run = function (/** @type {any} */ done) {
    const ours = runOf(this);
    return run.call(this, ours ? ours.prepare(done) : done);
  };
}

module.exports = { entry: ENTRY, attach };
