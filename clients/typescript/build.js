// Copies in what the client shares with the server, so that each is kept once.
import { cpSync } from 'node:fs';

const COPIES = {
  'libs/redaction/src/secrets.ts': 'src/shared/secrets.ts',
  'libs/redaction/src/patterns.json': 'src/shared/patterns.json',
  'avro/audit-event.avsc': 'src/shared/audit-event.json',
  LICENSE: 'LICENSE',
};
for (const [from, to] of Object.entries(COPIES)) {
  cpSync(new URL(`../../${from}`, import.meta.url), new URL(to, import.meta.url));
}
