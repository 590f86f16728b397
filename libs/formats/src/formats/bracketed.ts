import type { Context, Format, Line, Reader } from '../format.js';
import { Unusable } from '../output.js';
import { Reasoning, callIn } from '../reasoning.js';
import type { Place } from '../reasoning.js';
import { HashedRun, ROOT } from '../run.js';
import type { Details } from '../run.js';
import { Times } from '../times.js';
import { joinLines } from '../values.js';

const NAME = 'bracketed';
const STEP = 'THINK|THOUGHT|ACTION|OBSERVATION';
const LEVEL = `${STEP}|INFO|DEBUG|WARN|WARNING|ERROR|CRITICAL`;
const TIME = String.raw`\d[\d\s:.,/+TZ-]{4,40}?`;
/** `[time LEVEL]`, `[time] [LEVEL]`, `time [LEVEL]` or `[LEVEL]`. Any word will do for a level after a time. */
const HEAD = new RegExp(
  String.raw`^\s*(?:\[(${TIME})\s+([A-Z_]+)\]|\[?(${TIME})\]?\s*\[([A-Z_]+)\]|\[(${LEVEL})\]):?\s*(.*)$`,
  'is',
);
const INLINE = new RegExp(String.raw` \[(${STEP})\] `);
const IS_STEP = new RegExp(`^(${STEP})$`, 'i');

interface Entry extends Place {
  level: string;
  lines: string[];
  continued?: boolean;
}

class BracketedReader implements Reader<Line> {
  private entry: Entry | undefined;
  private session: { run: HashedRun; reasoning: Reasoning; started: boolean } | undefined;
  private readonly times: Times;
  private toldOfZone = false;

  constructor(private readonly context: Context) {
    this.times = new Times(context.timeZone);
  }

  read({ text, number: line }: Line): void {
    const head = HEAD.exec(text);
    if (!head) {
      if (text !== '' && !this.entry) throw new Unusable('the line has no [time LEVEL] label, and continues none');
      if (text !== '' && !this.entry!.continued) {
        this.entry!.continued = true;
        this.context.out.notice(line, `no label: read as more of line ${this.entry!.line}`);
      }
      this.entry?.lines.push(text);
      return;
    }
    this.flush();
    const time = head[1] ?? head[3];
    const when = time === undefined ? undefined : this.when(time, line);
    // Without times, a whole story may stand on one line.
    const parts = [head[2] ?? head[4] ?? head[5]!, ...(when ? [head[6]!] : head[6]!.split(INLINE))];
    for (let index = 0; index < parts.length; index += 2) {
      this.flush();
      this.entry = { line, when, level: parts[index]!.toUpperCase(), lines: [parts[index + 1]!] };
    }
  }

  end(): void {
    this.flush();
    this.closeSession();
  }

  private when(text: string, line: number): Details {
    const attributes = { local_time: text };
    if (/^\d\d?:\d\d(:\d\d([.,]\d+)?)?$/.test(text)) return { attributes };
    const { time, zoned } = this.times.read(text);
    if (zoned || this.context.timeZone) return { timestamp: time };
    if (!this.toldOfZone) {
      this.context.out.notice(
        line,
        'times have no zone, so they give durations but no timestamps; --timezone names it',
      );
      this.toldOfZone = true;
    }
    return { monotonic_ns: time * 1000n, attributes };
  }

  private flush(): void {
    const { entry } = this;
    if (!entry) return;
    this.entry = undefined;
    const { line, when, level } = entry;
    const text = joinLines(entry.lines);
    const objective =
      level === 'INFO' ? /^(?:Agent |New )?(?:Task|Goal|Objective):\s*(.*)$/is.exec(text)?.[1] : undefined;
    if (objective !== undefined && this.session?.started) this.closeSession();
    if (!this.session) {
      const run = new HashedRun(this.context.out, NAME);
      this.session = { run, reasoning: new Reasoning(run, 'agent'), started: false };
    }
    const { run, reasoning } = this.session;
    if (!this.session.started && (objective !== undefined || IS_STEP.test(level))) {
      run.start(line, { ...when, name: objective, agent: 'agent' }, ROOT);
      this.session.started = true;
    }
    if (level === 'THINK' || level === 'THOUGHT') reasoning.think(entry, text);
    else if (level === 'ACTION') {
      const used = /^Using (?:tool:\s*([^,]{1,200})(?:,\s*Input:\s*(.*))?|(\S+) tool(?: with (.*))?)$/is.exec(text);
      reasoning.act(entry, used ? { name: (used[1] ?? used[3])!, input: used[2] ?? used[4] } : callIn(text));
    } else if (level === 'OBSERVATION') reasoning.observe(entry, text);
    else if (level === 'ERROR' && reasoning.isActing) reasoning.observe(entry, text, true);
    else if (level === 'ERROR' || level === 'CRITICAL') run.add(line, 'error', { ...when, error_message: text });
    else if (objective === undefined)
      run.add(line, 'log', { ...when, output: text, attributes: { ...when?.attributes, level } });
  }

  private closeSession(): void {
    if (!this.session) return;
    const { run, reasoning } = this.session;
    reasoning.settle();
    run.close(reasoning.ending);
    this.session = undefined;
  }
}

/** Lines such as `[2027-01-02 15:04:05 THINK] …`, with ACTION, OBSERVATION and the usual log levels. */
export const bracketed: Format<Line> = {
  name: NAME,
  recognises({ text }) {
    const head = HEAD.exec(text);
    return head !== null && (IS_STEP.test(head[2] ?? head[4] ?? head[5]!) || head[6]!.startsWith('Agent Task:'));
  },
  reader: (context) => new BracketedReader(context),
};
