// The test files that Countersign has selected, and Jest's `--filter` for them.
'use strict';

const fs = require('fs');
const path = require('path');

const list = path.join(path.dirname(__dirname), 'only');
const lines = fs.existsSync(list) ? fs.readFileSync(list, 'utf8').split('\n') : undefined;
const files = lines && [...new Set(lines.filter(Boolean).map((line) => line.split('\t')[0]))];

/** @param {string[]} paths */
function filter(paths) {
  const kept = paths.filter((file) => files?.includes(file));
  const takesPaths = Number(process.env.COUNTERSIGN_JEST) >= 30;
  return { filtered: takesPaths ? kept : kept.map((test) => ({ test })) };
}

module.exports = Object.assign(filter, { files });
