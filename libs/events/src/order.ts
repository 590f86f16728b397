import type { AuditEvent } from './event.js';
import { EARLIEST } from './time.js';

const UNSORTABLE = /[^"-}]/u;
const EACH_UNSORTABLE = new RegExp(UNSORTABLE, 'gu');

/** Printable ASCII without spaces, in the order of the text's code points. JavaScript alone sorts by UTF-16 units. */
function sortable(text: string): string {
  if (!UNSORTABLE.test(text)) return text;
  return text.replace(EACH_UNSORTABLE, (char) => {
    const code = char.codePointAt(0)!;
    return code < 0x22 ? `!${code.toString(36)}` : `~${code.toString(36).padStart(4, '0')}`;
  });
}

/** Compares by code point, as PostgreSQL's C collation does. */
export function compareText(a: string, b: string): number {
  return a === b ? 0 : sortable(a) < sortable(b) ? -1 : 1;
}

const LAST = '~~';

/** Text that sorts in story order: time, producer, `seq` and id, joined by spaces, with missing values last. */
export function storyKey({ timestamp, producer_id, seq, event_id }: AuditEvent): string {
  const time = timestamp === null ? LAST : (timestamp - EARLIEST).toString(16).padStart(15, '0');
  const digits = seq?.toString(36);
  const place = digits === undefined ? LAST : digits.length.toString(36) + digits;
  return `${time} ${producer_id === null ? LAST : sortable(producer_id)} ${place} ${sortable(event_id)}`;
}

/** Whether two story keys come from one named producer. */
export function sameProducer(a: string, b: string): boolean {
  const producer = a.split(' ', 2)[1];
  return producer !== LAST && producer === b.split(' ', 2)[1];
}
