// For the runners' plug-ins that run in Node.js. The type checker finds undefined names.
module.exports = [require('@eslint/js').configs.recommended, { rules: { 'no-undef': 'off' } }];
