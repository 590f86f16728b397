import { expect, test } from 'vitest';
import { Generation } from '#lib/keyring';
import {
  formatCheckpoint,
  formatVerifier,
  openNote,
  parseCheckpoint,
  parseVerifier,
  sha256,
  signNote,
} from '#lib/ledger';

const signer = (seed: string) => {
  const { publicKey, signingKey } = new Generation(Buffer.from(seed));
  return { name: 'causelog/test/default', publicKey, signingKey };
};
const checkpoint = { origin: 'causelog/test/default', size: 12, root: sha256('root') };
const note = signNote(formatCheckpoint(checkpoint), [signer('old'), signer('new')]);

test('a checkpoint opens with either of the keys that signed it', () => {
  for (const seed of ['old', 'new']) {
    expect(parseCheckpoint(openNote(note, [parseVerifier(formatVerifier(signer(seed)))]))).toEqual(checkpoint);
  }
});

test('another key, a changed text and a mistyped verifier key are refused', () => {
  expect(() => openNote(note, [signer('other')])).toThrow('no trusted key');
  expect(() => openNote(note.replace('\n12\n', '\n13\n'), [signer('new')])).toThrow('does not match');
  expect(() => parseVerifier(formatVerifier(signer('new')).replace('test', 'best'))).toThrow('not a verifier key');
});
