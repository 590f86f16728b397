import { Webhook } from 'standardwebhooks';
import type { Sender } from './outbox.js';

const TIMEOUT_MS = 10_000;

/** Posts JSON to a URL from the operator's settings, signed to Standard Webhooks if there is a secret. */
export function webhookSender(address: string, secret: string | undefined): Sender {
  const signer = secret === undefined ? null : new Webhook(secret);
  const url = new URL(address);
  const login = url.username && Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString('base64');
  url.username = url.password = '';
  return async (id, body) => {
    const time = new Date();
    const headers = {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(time.getTime() / 1000)),
      ...(signer && { 'webhook-signature': signer.sign(id, time, body) }),
      ...(login && { authorization: `Basic ${login}` }),
    };
    const response = await fetch(url, {
      method: 'POST',
      headers,
      body,
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`the receiver answered ${response.status}`);
  };
}
