// The api stamps the records that it produces, so that no other producer can claim their way in or skip redaction.
import { timingSafeEqual } from 'node:crypto';
import type { Via } from '#lib/events';
import type { IncomingRecord } from '#lib/kafka';
import type { Generation, Keyring } from '#lib/keyring';

const HEADER = 'causelog-via';

function stampText(keys: Generation, topic: string, via: string, value: Buffer): string {
  return `${via} ${keys.id} ${keys.mac('stamp', `${topic} ${via} `, value).toString('base64url', 0, 15)}`;
}

export function stamp(keys: Generation, topic: string, via: Via, value: Buffer): Record<string, string> {
  return { [HEADER]: stampText(keys, topic, via, value) };
}

/** How the record came in: `kafka`, unless it bears a true stamp. */
export function stampedVia(keyring: Keyring, topic: string, { headers, value }: IncomingRecord): Via {
  const given = headers?.[HEADER];
  if (!Buffer.isBuffer(given)) return 'kafka';
  const [via, keyId = ''] = given.toString().split(' ', 2);
  const keys = keyring.find(keyId);
  const expected = keys && Buffer.from(stampText(keys, topic, via!, value!));
  return expected?.length === given.length && timingSafeEqual(expected, given) ? (via as Via) : 'kafka';
}
