import type { Line } from './format.js';
import { lineOf } from './lines.js';
import { callIn } from './reasoning.js';
import type { Reasoning } from './reasoning.js';
import { joinLines } from './values.js';

/** A labelled line of Thought/Action/Observation text, and the lines that follow it. */
export interface Entry {
  kind: string;
  line: number;
  /** The step's number, as in `Thought 3:`. */
  number?: number | undefined;
  /** The first line as it stood, label included. */
  head: string;
  lines: string[];
}

const LABEL =
  /^\s*(?:\*\*)?(Thought|Action Input|Action|Act(?= \d)|Observation|Obs(?= \d)|Final Answer|THOUGHT|ACTION INPUT|ACTION|OBSERVATION|FINAL ANSWER) ?(\d{1,9})? ?(?::\*\*|\*\*:|:)\s*(.*)$/s;
const KINDS: Record<string, string> = {
  act: 'action',
  obs: 'observation',
  'action input': 'input',
  'final answer': 'answer',
};

export const CHAIN_START = /^> Entering new .{0,200}chain\.\.\.$/;
export const CHAIN_END = /^> Finished chain\.$/;

/** The entry of the loop itself that a line begins, if any. */
export function stepEntry({ text, number: line }: Line): Entry | undefined {
  const label = LABEL.exec(text);
  if (label) {
    const name = label[1]!.toLowerCase();
    return {
      kind: KINDS[name] ?? name,
      line,
      number: label[2] ? Number(label[2]) : undefined,
      head: text,
      lines: [label[3]!],
    };
  }
  // The reference ReAct code prints this before a completion that it could not parse.
  if (text.startsWith('ohh...')) return { kind: 'unparsed', line, head: text, lines: [text.slice(6)] };
  return undefined;
}

/** LangChain marks observations and later thoughts by a change of colour alone. This gives them lines and labels. */
export function withLabels(line: Line): Line[] {
  const raw = line.raw.replace(/^(?:\x1b\[[\d;]+m)*Invoking: `([^`]+)` with `(.*)`/, 'Action: $1\nAction Input: $2');
  if (raw === line.raw && !raw.includes('\x1b[1;3m')) return [line];
  return raw
    .replace(/\x1b\[0m\x1b\[32;1m\x1b\[1;3m(?:\s*Thought:)?/g, '\nThought: ')
    .replace(/\x1b\[0m\x1b\[3[\d;]+m\x1b\[1;3m/g, '\nObservation: ')
    .split('\n')
    .map((part) => lineOf(part, line.number));
}

export function entryText(entry: Entry): string {
  return joinLines(entry.lines).trimStart();
}

/** Plays the entries of the loop, and passes over any others. */
export function play(entries: Entry[], reasoning: Reasoning): void {
  for (const [index, entry] of entries.entries()) {
    const text = entryText(entry);
    const next = entries[index + 1];
    if (entry.kind === 'thought' && text !== '') reasoning.think(entry, text);
    else if (entry.kind === 'action')
      reasoning.act(
        entry,
        next?.kind === 'input' ? { name: text, input: entryText(next) } : callIn(text.replace(/\nPAUSE$/, '')),
      );
    else if (entry.kind === 'input' && entries[index - 1]?.kind !== 'action')
      reasoning.stumble(entry, `Action Input: ${text}`);
    else if (entry.kind === 'observation') reasoning.observe(entry, text);
    else if (entry.kind === 'answer') reasoning.conclude(entry, text);
    else if (entry.kind === 'unparsed') reasoning.stumble(entry, text);
  }
  reasoning.settle();
}
