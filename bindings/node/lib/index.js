'use strict';

const { Cache } = require('./cache');
const { KeyvTandem } = require('./keyv');
const { Loaded } = require('./load');
const { native, TandemError } = require('./native');
const { addToOutbox, outboxSql } = require('./outbox');

const { version, metrics_type: metricsType } = native;

// In this form Node finds the names for `import` too, so both kinds of module get the same classes.
module.exports = {
  Cache,
  KeyvTandem,
  Loaded,
  TandemError,
  addToOutbox,
  metricsType,
  outboxSql,
  version,
};
