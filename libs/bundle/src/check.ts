import { z } from 'zod';
import { TEXT_FIELDS, withoutText } from '#lib/events';
import type { AuditEvent } from '#lib/events';
import {
  commitmentOf,
  hashEvent,
  hashSegment,
  NotVerified,
  openNote,
  parseCheckpoint,
  verifyInclusion,
} from '#lib/ledger';
import type { Checkpoint, Verifier } from '#lib/ledger';
import { anyLine, Manifest } from './format.js';
import type { eventLine, headLine, segmentLine, sessionLine } from './format.js';
import { parseOnce, strictEvent } from './strict.js';

export interface BundleSummary {
  checkpoint: Checkpoint;
  /** What the bundle was asked to hold, as the service signed it. */
  scope: string;
  sessions: number;
  events: number;
  erased: number;
}

const isBare = (event: AuditEvent): boolean => {
  const bare = withoutText(event);
  return TEXT_FIELDS.every((field) => JSON.stringify(event[field]) === JSON.stringify(bare[field]));
};

function describe(error: unknown): string {
  if (error instanceof z.ZodError) return `${error.issues[0]!.path.join('.')}: ${error.issues[0]!.message}`;
  return error instanceof RangeError ? error.message : 'not JSON';
}

/** Checks a bundle line by line, with nothing but the log's public key. Every method throws `NotVerified`. */
export class BundleCheck {
  private readonly manifest = new Manifest();
  private head: { project: string; checkpoint: Checkpoint } | undefined;
  private session: z.output<typeof sessionLine> | undefined;
  private segment: z.output<typeof segmentLine> | undefined;
  private nextNumber = 0;
  private scope: string | undefined;
  private events = 0;
  private erased = 0;

  constructor(private readonly keys: Verifier[]) {}

  read(text: string): void {
    const line = this.parse(text);
    if (this.scope !== undefined) throw new NotVerified('the bundle goes on after its manifest');
    if ((line.type === 'bundle') !== (this.head === undefined))
      throw new NotVerified('a bundle has one header, on its first line');
    if (line.type === 'bundle') return this.readHead(line);
    if (line.type === 'segment') return this.readSegment(line);
    if (line.type === 'event') return this.readEvent(line);
    this.expectNumber(this.session?.end_number ?? 0);
    if (line.type === 'session') return this.readSession(line);
    const signed = this.open('manifest', line.note);
    this.scope = signed.split('\n')[4] ?? '';
    if (signed !== this.manifest.text(this.head!.checkpoint, this.scope)) {
      throw new NotVerified(
        'the sessions are not those of the signed manifest: one has been removed, added or cut short',
      );
    }
  }

  finish(): BundleSummary {
    if (this.scope === undefined) throw new NotVerified('the bundle ends before its manifest: it has been cut short');
    const { scope, events, erased } = this;
    return { checkpoint: this.head!.checkpoint, scope, sessions: this.manifest.sessions, events, erased };
  }

  private parse(text: string): z.output<typeof anyLine> {
    try {
      return anyLine.parse(parseOnce(text));
    } catch (error) {
      throw new NotVerified(`it is not a line of a bundle (${describe(error)})`);
    }
  }

  private open(what: string, note: string): string {
    try {
      return openNote(note, this.keys);
    } catch (error) {
      throw new NotVerified(`the ${what} does not hold: ${(error as Error).message}`);
    }
  }

  private readHead({ project, checkpoint }: z.output<typeof headLine>): void {
    this.head = { project, checkpoint: parseCheckpoint(this.open('checkpoint', checkpoint)) };
  }

  private readSession(line: z.output<typeof sessionLine>): void {
    this.session = line;
    this.nextNumber = line.first_number;
    this.manifest.add(line);
    if (line.salt === null) this.erased++;
  }

  private readSegment(line: z.output<typeof segmentLine>): void {
    const { project, checkpoint } = this.head!;
    if (!verifyInclusion(hashSegment(project, line), line.log_index, checkpoint.size, line.proof, checkpoint.root)) {
      throw new NotVerified(`the checkpoint does not cover segment ${line.id}`);
    }
    this.segment = line;
  }

  private readEvent(line: z.output<typeof eventLine>): void {
    const { session, segment } = this;
    if (!session || !segment) throw new NotVerified('an event comes before its session or its segment');
    const fail = (problem: string): never => {
      throw new NotVerified(`event ${String(line.event.event_id)} of session ${session.session_id} ${problem}`);
    };
    const { data: event, error } = strictEvent.safeParse(line.event);
    if (!event) return fail(`is not as the schema has it (${describe(error)})`);
    const leaf = hashEvent(this.head!.project, { ...line, event, received_at: segment.received_at });
    if (event.session_id !== session.session_id) fail('belongs to another session');
    this.expectNumber(line.number);
    if (!verifyInclusion(leaf, line.leaf_index, segment.size, line.proof, segment.root)) fail('has been changed');
    const textHolds =
      session.salt === null ? isBare(event) : line.commitment?.equals(commitmentOf(session.salt, event));
    if (!textHolds) fail('has had its text changed');
    this.nextNumber++;
    this.events++;
  }

  private expectNumber(number: number): void {
    if (number === this.nextNumber) return;
    const problem =
      number > this.nextNumber
        ? `lacks its event number ${this.nextNumber}`
        : `has its event number ${number} out of place`;
    throw new NotVerified(`session ${this.session!.session_id} ${problem}`);
  }
}
