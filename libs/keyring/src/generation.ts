import { createCipheriv, createDecipheriv, createHmac, createPrivateKey, createPublicKey } from 'node:crypto';
import { hkdfSync, randomBytes } from 'node:crypto';
import type { KeyObject } from 'node:crypto';

const ED25519_PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** The keys that derive from one secret. A rotation adds a generation. */
export class Generation {
  readonly id: string;
  readonly signingKey: KeyObject;
  /** The 32 bytes of the Ed25519 public key. */
  readonly publicKey: Buffer;
  private readonly macKeys: Record<'segment' | 'stamp', Buffer>;
  private readonly cipherKey: Buffer;

  constructor(secret: Buffer) {
    const derive = (purpose: string): Buffer => Buffer.from(hkdfSync('sha256', secret, '', `causelog ${purpose}`, 32));
    const key = Buffer.concat([ED25519_PKCS8_PREFIX, derive('signing')]);
    this.signingKey = createPrivateKey({ key, format: 'der', type: 'pkcs8' });
    this.publicKey = Buffer.from(createPublicKey(this.signingKey).export({ format: 'jwk' }).x!, 'base64url');
    this.id = this.publicKey.toString('hex', 0, 6);
    this.macKeys = { segment: derive('segment'), stamp: derive('stamp') };
    this.cipherKey = derive('cipher');
  }

  mac(purpose: 'segment' | 'stamp', ...parts: (Buffer | string)[]): Buffer {
    const hmac = createHmac('sha256', this.macKeys[purpose]);
    for (const part of parts) hmac.update(part);
    return hmac.digest();
  }

  encrypt(plain: Buffer): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.cipherKey, nonce);
    return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  }

  decrypt(sealed: Buffer): Buffer {
    const cipher = createDecipheriv('aes-256-gcm', this.cipherKey, sealed.subarray(0, NONCE_BYTES));
    cipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([cipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), cipher.final()]);
  }
}
