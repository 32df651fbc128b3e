// Bun loads this before the first test file, if Countersign has edits to make.
'use strict';

require('../../loaders/node/session.cjs').writeLateEdits(process.cwd());
