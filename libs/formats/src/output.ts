import { InvalidEvent, readProducerEvent } from '#lib/events';
import type { EventDraft } from '#lib/events';
import { redactEvent } from '#lib/redaction';

/** An event, and the line of the source that it came from. */
export interface Placed {
  line: number;
  event: EventDraft;
}

export type Item =
  | { kind: 'format'; format: string }
  | ({ kind: 'event' } & Placed)
  /** A whole session, whose id derives from its content. */
  | { kind: 'run'; events: Placed[] }
  /** Something was left out. After a fatal problem, so is the rest of the source. */
  | { kind: 'problem'; line: number; message: string; fatal: boolean }
  /** Nothing was left out, but the user should know how it was read. */
  | { kind: 'notice'; line: number; message: string };

/** Nothing more can be read from the source. */
export class Unreadable extends Error {}

/** One record or line is of no use. Like `InvalidEvent`, the message quotes none of the input. */
export class Unusable extends Error {}

const RECENT_KEYS = 100_000;

function withoutNulls<T extends object>(fields: T): T {
  const result: Partial<T> = {};
  for (const key in fields) if (fields[key] !== null) result[key] = fields[key];
  return result as T;
}

/** Collects what the reader of one source finds. */
export class Output {
  private items: Item[] = [];
  private readonly seen = new Map<string, number>();
  private recent = [new Map<string, number>(), new Map<string, number>()] as const;

  push(item: Item): void {
    this.items.push(item);
  }

  take(): Item[] {
    const { items } = this;
    this.items = [];
    return items;
  }

  problem(line: number, message: string): void {
    this.push({ kind: 'problem', line, message, fatal: false });
  }

  notice(line: number, message: string): void {
    this.push({ kind: 'notice', line, message });
  }

  /** Runs `read`, and reports the line if it turns out to be unusable. */
  attempt<T>(line: number, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (error instanceof Unusable || error instanceof InvalidEvent) this.problem(line, error.message);
      else if (error instanceof RangeError) this.problem(line, 'the record is too large or nested too deeply');
      else throw error;
      return undefined;
    }
  }

  /** Checks an event and redacts it. Ids are hashed from the result, so no secret can be guessed from an id. */
  checked(line: number, draft: unknown): EventDraft | undefined {
    return this.attempt(line, () => {
      const full = readProducerEvent(draft);
      redactEvent(full);
      const event: EventDraft = withoutNulls(full);
      if (full.messages) event.messages = full.messages.map(withoutNulls);
      event.causes = full.causes.map(withoutNulls);
      return event;
    });
  }

  /**
   * The id itself at first, then with `-2`, `-3` and so on, so that identical things in one source stay distinct.
   * Ids that stand for a time repeat only close together, and need not be remembered for ever.
   */
  distinct(id: string, { scope = '', timed = false } = {}): string {
    const key = `${scope} ${id}`;
    if (timed && this.recent[0].size >= RECENT_KEYS) this.recent = [new Map(), this.recent[0]];
    const count = ((timed ? (this.recent[0].get(key) ?? this.recent[1].get(key)) : this.seen.get(key)) ?? 0) + 1;
    (timed ? this.recent[0] : this.seen).set(key, count);
    return count === 1 ? id : `${id}-${count}`;
  }
}
