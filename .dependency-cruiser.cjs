// A lib may import only from the layers above its own in this list. docs/architecture.md says what each is for.
const LAYERS = [
  ['events'],
  ['settings', 'keyring', 'ledger', 'graph', 'redaction', 'avro', 'demo', 'stack', 'scheduler'],
  ['metrics', 'bundle', 'otlp', 'kafka'],
  ['store', 'formats'],
  ['recorder', 'queries', 'outbox'],
  ['access', 'analytics'],
  ['alerts', 'topics'],
  ['sealing'],
  ['verify', 'upkeep', 'runtime'],
  ['exports'],
];
const PURE = ['events', 'ledger', 'graph', 'metrics', 'bundle', 'redaction', 'otlp', 'formats', 'demo'];

const libs = (names) => `^libs/(${names.join('|')})/`;
const rule = (name, from, to) => ({ name, severity: 'error', from, to });

module.exports = {
  forbidden: [
    rule('no-cycles', {}, { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } }),
    rule('resolves', {}, { couldNotResolve: true }),
    rule('libs-know-no-apps', { path: '^libs/' }, { path: '^(apps|bench|test)/' }),
    rule('only-the-command-joins-apps', { path: '^apps/(?!cli/)([^/]+)/' }, { path: '^apps/', pathNot: '^apps/$1/' }),
    rule(
      'through-the-index',
      { path: '^((?:apps|libs)/[^/]+)/' },
      { path: '^libs/', pathNot: ['^$1/', '^libs/[^/]+/src/index\\.ts$'] },
    ),
    rule('every-lib-has-a-layer', {}, { path: '^libs/', pathNot: libs(LAYERS.flat()) }),
    ...LAYERS.map((layer, at) =>
      rule(`layer-${at}`, { path: libs(layer) }, { path: libs(LAYERS.slice(at).flat()), pathNot: '^libs/$1/' }),
    ),
    rule(
      'pure-libs',
      { path: libs(PURE) },
      { path: ['node_modules/(@nestjs|typeorm|pg)/', '^libs/(store|settings|keyring)/'] },
    ),
    rule('kafkajs-in-one-lib', { pathNot: '^libs/kafka/' }, { path: 'node_modules/kafkajs/' }),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    exclude: { path: '^(apps|libs)/[^/]+/test/' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['source', 'import', 'node', 'require', 'default', 'types'],
    },
  },
};
