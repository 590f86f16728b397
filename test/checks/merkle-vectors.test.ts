import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { verifyConsistency, verifyInclusion } from '#lib/ledger';
import { corpus, corpusFacts } from '../support/corpus.js';

const bytes = (text: string | null) => Buffer.from(text ?? '', 'base64');

test('the RFC 6962 conformance vectors are accepted and rejected as their makers say', () => {
  const files = Object.keys(corpusFacts()).filter((file) => file.startsWith('merkle-rfc6962/'));
  expect(files).toHaveLength(118);
  for (const file of files) {
    const vector = JSON.parse(readFileSync(`${corpus}/${file}`, 'utf8'));
    const proof = (vector.proof ?? []).map(bytes);
    const holds = file.includes('/inclusion/')
      ? verifyInclusion(bytes(vector.leafHash), vector.leafIdx, vector.treeSize, proof, bytes(vector.root))
      : verifyConsistency(vector.size1, vector.size2, proof, bytes(vector.root1), bytes(vector.root2));
    expect(holds, file).toBe(!vector.wantErr);
  }
});
