import type { EventDraft } from '#lib/events';
import { plain } from '../terminal.js';

interface Remark {
  line: number | null;
  message: string;
}

const SESSIONS_SHOWN = 10;
const NOTICES_SHOWN = 5;
const OBJECTIVE_CHARACTERS = 80;

const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** What became of one file. */
export class FileReport {
  format: string | null = null;
  /** Whether the file was read to its end, and the server answered for all of it. */
  complete = true;
  /** The events of the file that the server now holds, from this import or an earlier one. */
  events = 0;
  readonly problems: Remark[] = [];
  readonly notices: Remark[] = [];
  private readonly sessions = new Map<string, { session_id: string; objective: string | null; events: number }>();

  /** `say` prints a line for the user as it happens. */
  constructor(
    readonly file: string,
    private readonly say: (text: string) => void,
  ) {}

  count({ session_id, event_type, name }: EventDraft): void {
    let session = this.sessions.get(session_id);
    if (!session) this.sessions.set(session_id, (session = { session_id, objective: null, events: 0 }));
    session.events++;
    this.events++;
    if (event_type !== 'session.started' || !name) return;
    // Joined anew, because a slice would keep the whole of its chunk of the file in memory.
    const letters = [...name.slice(0, 4 * OBJECTIVE_CHARACTERS).replace(/\s+/g, ' ')];
    session.objective ??=
      letters.slice(0, OBJECTIVE_CHARACTERS).join('') + (letters.length > OBJECTIVE_CHARACTERS ? '…' : '');
  }

  problem(line: number | null, message: string): void {
    this.problems.push({ line, message });
    this.tell(line, message);
  }

  failure(line: number | null, message: string): void {
    this.complete = false;
    this.problem(line, message);
  }

  notice(line: number, message: string): void {
    if (this.notices.push({ line, message }) <= NOTICES_SHOWN) this.tell(line, `note: ${message}`);
  }

  summary(): string {
    const sessions = [...this.sessions.values()];
    const figures = [counted(sessions.length, 'session'), counted(this.events, 'event')];
    if (this.problems.length > 0) figures.push(counted(this.problems.length, 'problem'));
    if (this.notices.length > NOTICES_SHOWN)
      figures.push(`${counted(this.notices.length, 'note')} (--json lists them)`);
    if (!this.complete) figures.push('NOT COMPLETE');
    const lines = [`${this.file}${this.format ? ` (${this.format})` : ''}: ${figures.join(', ')}`];
    for (const { session_id, objective } of sessions.slice(0, SESSIONS_SHOWN))
      lines.push(`  ${session_id}  ${objective ?? ''}`.trimEnd());
    if (sessions.length > SESSIONS_SHOWN)
      lines.push(`  and ${counted(sessions.length - SESSIONS_SHOWN, 'other')} (--json lists them)`);
    return lines.map(plain).join('\n');
  }

  toJSON(): object {
    const { file, format, complete, events, problems, notices } = this;
    return { file, format, complete, events, sessions: [...this.sessions.values()], problems, notices };
  }

  private tell(line: number | null, message: string): void {
    this.say(plain(`${this.file}${line === null ? '' : `:${line}`}: ${message}`));
  }
}
