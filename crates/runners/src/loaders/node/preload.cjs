// Every Node.js process of a test command loads this file. It attaches the plug-in of the runner
// that the process is, which is the `preload.cjs` in that runner's folder.
'use strict';

/**
 * @typedef {object} Plugin
 * @property {RegExp | null} entry matches the real path of the runner's main script. It is `null`
 *   for a runner that is a library, which is attached to each process that no other one matches.
 * @property {(script: string) => void} attach is called before the main script is loaded.
 */

function attach() {
  const fs = require('fs');
  const path = require('path');
  const runners = path.join(__dirname, '..', '..', 'runners');
  const files = fs.readdirSync(runners).map((id) => path.join(runners, id, 'preload.cjs'));
  /** @type {Plugin[]} */
  const plugins = files.filter((file) => fs.existsSync(file)).map((file) => require(file));

  const main = process.argv[1];
  const script = main && fs.existsSync(main) ? fs.realpathSync(main) : '';
  if (fs.existsSync(path.join(runners, '..', 'skips_linters'))) {
    if (require('./linters.cjs').onlyLints(script, process.argv.slice(2))) process.exit(0);
  }
  const matching = plugins.filter((plugin) => plugin.entry?.test(script));
  const libraries = plugins.filter((plugin) => plugin.entry === null);
  for (const plugin of matching.length > 0 ? matching : libraries) plugin.attach(script);
}

if (require('fs').existsSync(`${__dirname}/../../lines/javascript.json`)) {
  require('../../lines/node/preload.cjs');
}

// A runner that one of the tests starts is a part of that test.
const isNested = process.env.COUNTERSIGN_NESTED !== undefined;
if (!isNested && require('worker_threads').isMainThread) attach();
if (require('fs').existsSync(`${__dirname}/../../calls`)) require('./calls.cjs');
