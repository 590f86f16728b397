// `npm test`: the unit tests, and the behavioural suite in both modes. Arguments go on to vitest.
import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { whyNoCluster } from './support/test-services.js';

const reason = whyNoCluster();
const projects = ['unit', 'embedded', ...(reason === null ? ['cluster'] : [])].flatMap((name) => ['--project', name]);
const vitest = join(dirname(createRequire(import.meta.url).resolve('vitest/package.json')), 'vitest.mjs');
const { status } = spawnSync(process.execPath, [vitest, 'run', ...projects, ...process.argv.slice(2)], {
  stdio: 'inherit',
});

if (reason !== null)
  console.error(`\nNOT RUN: the tests of the cluster mode, on Kafka, TimescaleDB and Redis.\n${reason}`);
process.exitCode = reason !== null && process.env.CI ? 1 : (status ?? 1);
