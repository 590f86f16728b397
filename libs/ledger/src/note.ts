// C2SP signed notes and checkpoints, with Ed25519.
import { createPublicKey, sign, verify } from 'node:crypto';
import type { KeyObject } from 'node:crypto';
import { HASH_BYTES, sha256 } from './merkle.js';

const ED25519 = Buffer.of(0x01);
const KEY_ID_BYTES = 4;

/** A signature, proof or file that does not hold. */
export class NotVerified extends Error {}

export interface Verifier {
  name: string;
  /** The 32 bytes of an Ed25519 key. */
  publicKey: Buffer;
}

export type Signer = Verifier & { signingKey: KeyObject };

function keyId({ name, publicKey }: Verifier): Buffer {
  return sha256(Buffer.concat([Buffer.from(`${name}\n`), ED25519, publicKey])).subarray(0, KEY_ID_BYTES);
}

export function formatVerifier(verifier: Verifier): string {
  const key = Buffer.concat([ED25519, verifier.publicKey]).toString('base64');
  return `${verifier.name}+${keyId(verifier).toString('hex')}+${key}`;
}

export function parseVerifier(text: string): Verifier {
  const [, name = '', key = ''] = /^([^\s+]+)\+[\da-f]{8}\+(\S{44})$/.exec(text) ?? [];
  const verifier = { name, publicKey: Buffer.from(key, 'base64').subarray(1) };
  if (formatVerifier(verifier) !== text) throw new NotVerified('This is not a verifier key of the form name+id+key');
  return verifier;
}

/** `text` ends in a newline. */
export function signNote(text: string, signers: Signer[]): string {
  const lines = signers.map((signer) => {
    const signature = Buffer.concat([keyId(signer), sign(null, Buffer.from(text), signer.signingKey)]);
    return `— ${signer.name} ${signature.toString('base64')}\n`;
  });
  return `${text}\n${lines.join('')}`;
}

/** The text of a note, whoever signed it. */
export function noteText(note: string): string {
  return note.slice(0, note.lastIndexOf('\n\n') + 1);
}

/** The text of a note that one of these keys signed. Signatures by other keys are ignored. */
export function openNote(note: string, verifiers: Verifier[]): string {
  const text = noteText(note);
  for (const [, name, encoded] of note.slice(text.length).matchAll(/^— (\S+) (\S+)$/gm)) {
    const signature = Buffer.from(encoded!, 'base64');
    const verifier = verifiers.find(
      (one) => one.name === name && keyId(one).equals(signature.subarray(0, KEY_ID_BYTES)),
    );
    if (!verifier) continue;
    const key = createPublicKey({
      key: { kty: 'OKP', crv: 'Ed25519', x: verifier.publicKey.toString('base64url') },
      format: 'jwk',
    });
    if (verify(null, Buffer.from(text), key, signature.subarray(KEY_ID_BYTES))) return text;
    throw new NotVerified('its signature does not match its text');
  }
  throw new NotVerified('no trusted key has signed it; after a rotation or a restart there is a newer key');
}

export interface Checkpoint {
  origin: string;
  /** The number of segments in the log. */
  size: number;
  root: Buffer;
}

export function formatCheckpoint({ origin, size, root }: Checkpoint): string {
  return `${origin}\n${size}\n${root.toString('base64')}\n`;
}

export function parseCheckpoint(text: string): Checkpoint {
  const [, origin, size, encoded = ''] = /^(\S+)\n(0|[1-9]\d{0,14})\n(\S+)\n/.exec(text) ?? [];
  const root = Buffer.from(encoded, 'base64');
  if (root.length !== HASH_BYTES) throw new NotVerified('it is not a checkpoint');
  return { origin: origin!, size: Number(size), root };
}
