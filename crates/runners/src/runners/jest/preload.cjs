// Adds the arguments that make Jest write its JSON report, and run only the selected files.
'use strict';

const path = require('path');

/** @param {string} script */
function attach(script) {
  const jestJson = require('../../loaders/node/jest_json.cjs');
  const session = require('../../loaders/node/session.cjs');
  if (!jestJson.runsTests()) return;

  const args = process.argv.slice(2);
  const added = ['--json', '--testLocationInResults'];
  let report = session.outputFile('json');
  const own = jestJson.findOutputFileOption(args);
  if (own >= 0) {
    // Jest writes only one file, so the user's is read.
    report = path.resolve(args[own].split('=')[1] ?? args[own + 1]);
  } else {
    added.push(`--outputFile=${report}`);
  }
  if (session.selectedFiles) {
    added.push(`--filter=${path.join(__dirname, 'filter.cjs')}`, '--coverage=false');
  }
  const { version } = require(path.join(script, '..', '..', 'package.json'));
  process.env.COUNTERSIGN_JEST = String(parseInt(version, 10));
  jestJson.start('jest', args, added, report);
}

module.exports = { entry: /\/jest(-cli)?\/bin\/jest\.js$/, attach };
