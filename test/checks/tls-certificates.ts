import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

export interface Pair {
  cert: string;
  key: string;
}

export type Certificates = Record<'ca' | 'otherCa' | 'server' | 'client', Pair>;

/** Paths of certificates that last a day. The server's is for 127.0.0.1 alone, and `otherCa` has signed nothing. */
export function makeCertificates(dir: string): Certificates {
  function make(name: string, ...options: string[]): Pair {
    const [cert, key] = [join(dir, `${name}.crt`), join(dir, `${name}.key`)];
    const request = 'req -x509 -days 1 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'.split(' ');
    execFileSync('openssl', [...request, '-subj', `/CN=${name}`, '-out', cert, '-keyout', key, ...options], {
      stdio: 'pipe',
    });
    return { cert, key };
  }
  const ca = make('ca');
  const signed = ['-CA', ca.cert, '-CAkey', ca.key, '-addext', 'basicConstraints=CA:FALSE'];
  return {
    ca,
    otherCa: make('other-ca'),
    server: make('server', ...signed, '-addext', 'subjectAltName=IP:127.0.0.1'),
    client: make('client', ...signed),
  };
}
