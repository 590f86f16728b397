import { randomBytes } from 'node:crypto';
import { DROPPED_RECORD, SECRET_RECORD } from '../records.js';
import type { WireEvent } from '../records.js';
import { BUILT_IN, escapeRegExp, MARKER, marker, redactWith } from '../shared/secrets.js';
import type { Redactor } from '../shared/secrets.js';

const MAX_SESSIONS = 100_000;

const newId = (): string => randomBytes(8).toString('hex');
const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);

/** Redacts, numbers and stamps events, and counts the ones that are lost. */
export class Producer {
  private id = newId();
  private readonly nextSeq = new Map<string, number>();
  private readonly dropped = new Map<string, number>();
  private readonly spellings = new Set<string>();
  private redactor: Redactor = BUILT_IN;
  private latest = 0;

  constructor(private readonly timeOrigin: number) {}

  /** An event's line of JSON, or nothing for a record that is meant for the producer itself. */
  accept(event: WireEvent, time: number): string | undefined {
    this.latest = time;
    if (event.event_type === SECRET_RECORD) {
      this.addSecret(event.name!);
    } else if (event.event_type === DROPPED_RECORD) {
      this.takeSeq(event.session_id, Number(event.name));
      this.countDropped(event.session_id, Number(event.name));
    } else {
      redactWith(event, this.redactor);
      return this.line(event);
    }
    return undefined;
  }

  /** Counts lines that will never arrive. A report that the server refused is let go, or it would come back for ever. */
  lose(lines: string[], why: 'refused' | 'no room'): void {
    for (const line of lines) {
      const { session_id, attributes } = JSON.parse(line) as WireEvent;
      const reported = Number(attributes?.dropped_events ?? 0);
      if (!reported || why === 'no room') this.countDropped(session_id, 1 + reported);
    }
  }

  /** A `log` event for each session that lost some. It takes the next `seq`, so a loss at the very end is a gap too. */
  takeReports(): string[] {
    const reports = Array.from(this.dropped, ([session_id, count]) =>
      this.line({ session_id, event_type: 'log', attributes: { dropped_events: String(count) } }),
    );
    this.dropped.clear();
    return reports;
  }

  private countDropped(session: string, count: number): void {
    if (this.dropped.size >= MAX_SESSIONS && !this.dropped.has(session)) return;
    this.dropped.set(session, (this.dropped.get(session) ?? 0) + count);
  }

  private takeSeq(session: string, count: number): number {
    if (this.nextSeq.size >= MAX_SESSIONS && !this.nextSeq.has(session)) {
      // Memory stays bounded by going on as another producer, whose numbers start again.
      this.nextSeq.clear();
      this.id = newId();
    }
    const seq = this.nextSeq.get(session) ?? 0;
    // A copy, because a slice would keep the whole text of its event alive.
    this.nextSeq.set(seq === 0 ? Buffer.from(session, 'utf16le').toString('utf16le') : session, seq + count);
    return seq;
  }

  private line(event: WireEvent): string {
    const seq = this.takeSeq(event.session_id, 1);
    const micros = Math.round((this.timeOrigin + this.latest) * 1000);
    const millis = new Date(Math.floor(micros / 1000)).toISOString();
    event.event_id = `${this.id}-${seq}`;
    event.producer_id = this.id;
    event.seq = seq;
    event.timestamp = `${millis.slice(0, -1)}${String(micros % 1000).padStart(3, '0')}Z`;
    event.monotonic_ns = Math.round(this.latest * 1e6);
    return JSON.stringify(event);
  }

  private addSecret(secret: string): void {
    const inQuery = new URLSearchParams({ '': secret }).toString().slice(1);
    for (const spelling of [secret, inJson(secret), inJson(inJson(secret)), inQuery]) this.spellings.add(spelling);
    this.spellings.add(encodeURIComponent(secret.toWellFormed()));
    const longestFirst = [...this.spellings].sort((a, b) => b.length - a.length);
    const regex = new RegExp(`(${MARKER})|${longestFirst.map(escapeRegExp).join('|')}`, 'g');
    const hide = (text: string): string =>
      longestFirst.some((spelling) => text.includes(spelling))
        ? text.replace(regex, (_, kept?: string) => kept ?? marker('secret'))
        : text;
    this.redactor = { ...BUILT_IN, text: (text) => BUILT_IN.text(hide(text)) };
  }
}
