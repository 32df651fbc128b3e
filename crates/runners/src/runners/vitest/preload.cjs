// Adds the arguments that make Vitest write a JSON report, and run only the selected files.
'use strict';

const path = require('path');

/** @param {string} script */
function attach(script) {
  const jestJson = require('../../loaders/node/jest_json.cjs');
  const session = require('../../loaders/node/session.cjs');
  if (!jestJson.runsTests()) return;

  let args = process.argv.slice(2);
  // Vitest takes either one file for all reporters, or one for each.
  const own = jestJson.findOutputFileOption(args);
  if (own >= 0) args.splice(own, args[own].includes('=') ? 1 : 2);

  const report = session.outputFile('json');
  const added = [];
  // Older versions wait for changes unless the variable `CI` is set.
  const saysWhetherToWatch = /^(run|watch|dev|--run|-w|--watch|--no-watch)(=|$)/;
  if (!args.some((arg) => saysWhetherToWatch.test(arg))) added.push('--run');
  if (!args.some((arg) => arg.startsWith('--reporter'))) added.push('--reporter=default');
  added.push('--reporter=json', `--outputFile.json=${report}`, ...(session.selectedFiles ?? []));
  if (session.selectedFiles) {
    // Coverage takes time, and a few tests would miss its thresholds.
    args = args.filter((arg) => !/^--coverage(\.enabled)?(=true)?$/.test(arg));
    if (!args.some((arg) => /^--(no-coverage|coverage(\.enabled)?=)/.test(arg))) {
      added.push('--coverage.enabled=false');
    }
  }
  const { version } = require(path.join(script, '..', 'package.json'));
  if (parseInt(version, 10) >= 3) added.push('--includeTaskLocation');
  jestJson.start('vitest', args, added, report);
}

module.exports = { entry: /\/vitest\/vitest\.mjs$/, attach };
