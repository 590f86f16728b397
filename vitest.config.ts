import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const root = fileURLToPath(new URL('.', import.meta.url));
const slow = { testTimeout: 180_000, hookTimeout: 180_000 };
const services = ['test/support/services.ts'];

export default defineConfig({
  resolve: { alias: [{ find: /^#lib\/(.+)$/, replacement: `${root}libs/$1/src/index.ts` }] },
  test: {
    maxWorkers: 2,
    projects: [
      {
        extends: true,
        test: { name: 'unit', include: ['{libs,apps,clients}/*/test/**/*.test.ts'], testTimeout: 60_000 },
      },
      {
        extends: true,
        test: {
          name: 'embedded',
          include: ['test/{behaviour,embedded}/*.test.ts'],
          provide: { mode: 'embedded' },
          ...slow,
        },
      },
      {
        extends: true,
        test: {
          name: 'cluster',
          include: ['test/{behaviour,cluster}/*.test.ts'],
          provide: { mode: 'cluster' },
          globalSetup: services,
          ...slow,
        },
      },
      // These need the corpus beside the checkout, or other languages' toolchains.
      {
        extends: true,
        test: {
          name: 'checks',
          include: ['test/checks/*.test.ts'],
          provide: { mode: 'cluster' },
          globalSetup: services,
          ...slow,
        },
      },
    ],
  },
});
