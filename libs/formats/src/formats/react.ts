import type { Format, Line, Reader } from '../format.js';
import { endJudged, failure, verdictOf } from '../outcomes.js';
import type { Verdict } from '../outcomes.js';
import { Unusable } from '../output.js';
import type { Output } from '../output.js';
import { parseRepr } from '../python.js';
import { CHAIN_END, CHAIN_START, entryText, play, stepEntry, withLabels } from '../react-entries.js';
import type { Entry } from '../react-entries.js';
import { Reasoning } from '../reasoning.js';
import { HashedRun, ROOT } from '../run.js';
import { attributesOf, isFields, textOf } from '../values.js';
import type { Fields } from '../values.js';

const NAME = 'react';
const OPENING = /^\s*(?:\d+ )?(?:\*\*)?(Question|Claim|Context)(?::\*\*|\*\*:|:)\s*(.*)$/s;
/** Rules, and the running totals that the reference notebooks print between episodes. */
const FURNITURE = /^(#{10,}|-{5,}|={5,}|```\w*|\d+|\d[\d.]*( [\d.e-]+){2,3})$/;
const REFLECTION_NOTE = /You have attempted to answer (?:the )?following question before|The following reflection\(s\)/;
const JUDGEMENT = /^(?:Answer is (IN)?CORRECT|Episode finished, reward = ([\d.]+)|Your score \(min[^)]*\): ([\d.]+))/;

/** The question, and what else the agent was told before its first thought. */
function briefOf(entries: Entry[]): { question: string | undefined; rest: string } {
  const text = entries
    .map((entry) => (entry.kind === 'context' ? `Context: ` : 'Question: ') + entryText(entry))
    .join('\n');
  const noteAt = text.search(REFLECTION_NOTE);
  const label = text.indexOf('Question: ');
  if (label < 0) return { question: undefined, rest: text };
  const end = noteAt > label ? noteAt : text.length;
  return { question: text.slice(label + 10, end).trim(), rest: `${text.slice(0, label)}\n${text.slice(end)}`.trim() };
}

function judgementIn(entries: Entry[]): Verdict | undefined {
  const last = entries.findLast(({ kind }) => kind === 'observation');
  const match = JUDGEMENT.exec(last ? entryText(last) : '');
  if (!match) return undefined;
  const reward = match[2] ?? match[3];
  return reward === undefined ? { name: 'correct', score: match[1] ? 0 : 1 } : verdictOf({ reward });
}

const isOpening = ({ kind }: Entry): boolean => kind === 'question' || kind === 'context';
const isReset = (entry: Entry | undefined): boolean => entry?.kind === 'action' && entry.lines[0] === 'reset';

class ReactReader implements Reader<Line> {
  private entries: Entry[] = [];
  private current: Entry | undefined;
  /** Where a question began that may yet prove to be part of an observation. */
  private doubt: number | undefined;
  private stepNumber = 0;
  private thoughtNumber = 0;
  private stepped = false;
  private finished = false;
  private quoting = false;
  private trial: Fields = {};
  private results: Fields = {};
  private readonly failures = new Map<string, { session_id: string; step_id: string }>();

  constructor(private readonly out: Output) {}

  read(whole: Line): void {
    for (const line of withLabels(whole)) this.readLine(line);
  }

  end(): void {
    this.flush();
  }

  private readLine(line: Line): void {
    const { text } = line;
    if (this.readHeading(text)) return;
    // Reflexion quotes the whole of the previous attempt in its prompt.
    if (this.quoting && this.current) {
      this.quoting = text !== '(END PREVIOUS TRIAL)';
      this.current.lines.push(text);
      return;
    }
    const opening = OPENING.exec(text);
    const step = stepEntry(line);
    if (opening) {
      const kind = opening[1] === 'Context' ? 'context' : 'question';
      this.open({ kind, line: line.number, head: text, lines: [opening[2]!] });
    } else if (step && !this.isQuoted(step)) this.step(step);
    else if (CHAIN_START.test(text)) {
      if (this.stepped) this.flush();
      this.begin({ kind: 'thought', line: line.number, head: text, lines: [] });
    } else if (!this.readTrailer(text)) {
      if (this.current) this.current.lines.push(text);
      else if (text !== '') throw new Unusable('the line belongs to no Question, Thought, Action or Observation');
    }
    this.quoting = !this.stepped && text.endsWith('Below is the last trial you attempted to answer the question.');
  }

  /** The headings of a Reflexion experiment's log. */
  private readHeading(text: string): boolean {
    const heading = /^(?:BEGIN TRIAL (\d+)|Trial summary: (.*)|-+ BEGIN (\w+) AGENTS -+)$/.exec(text);
    if (!heading) return false;
    this.flush();
    const [, trial, trial_summary, outcome] = heading;
    this.trial = trial ? { trial } : { ...this.trial, ...attributesOf({ trial_summary, outcome }) };
    return true;
  }

  /** What is printed after an episode. */
  private readTrailer(text: string): boolean {
    const expected = /^Correct answer:\s*(.*)$/s.exec(text)?.[1];
    const printed = this.finished || text.includes("'gt_answer':") ? text[0] === '{' && parseRepr(text) : undefined;
    const over = this.finished || !this.current || isReset(this.entries[0]);
    if (expected !== undefined && this.stepped) this.results.correct_answer = expected;
    else if (isFields(printed) && (!this.current || 'reward' in printed))
      this.results = { ...this.results, ...printed };
    else if (!CHAIN_END.test(text) && !(over && this.isFurniture(text))) return false;
    if (this.entries.length > 0) this.finished = true;
    this.current = undefined;
    return true;
  }

  private isFurniture(text: string): boolean {
    if (!FURNITURE.test(text)) return false;
    // A page or an answer may hold a number, a rule or a code block of its own.
    return (
      !this.current || /^\d+( \S+){3}$/.test(text) || (this.current.kind === 'observation' && /^[#=-]{10}/.test(text))
    );
  }

  /** Where the steps are numbered, a label without a number is part of some text. */
  private isQuoted({ kind, number }: Entry): boolean {
    const inPage =
      this.doubt !== undefined || (this.current?.kind === 'observation' && this.current.number !== undefined);
    return inPage && !this.finished && number === undefined && /^(thought|action|observation)$/.test(kind);
  }

  private open(entry: Entry): void {
    const { current } = this;
    if (this.stepped && !this.finished && current) {
      if (this.stepNumber === 0 && current.lines.at(-1) !== '') return void current.lines.push(entry.head);
      if (this.stepNumber > 0) this.doubt ??= this.entries.length;
      else this.flush();
    } else if (
      this.stepped ||
      (entry.kind === 'context' ? this.finished : this.entries.some(({ kind }) => kind === 'question'))
    )
      this.flush();
    this.begin(entry);
  }

  private step(entry: Entry): void {
    const { kind, number = 0 } = entry;
    if (this.doubt !== undefined && number > 1) {
      const quoted = this.entries.splice(this.doubt);
      const { lines } = this.entries.at(-1)!;
      for (const { head, lines: more } of quoted) for (const text of [head, ...more.slice(1)]) lines.push(text);
      this.doubt = undefined;
    }
    const leads = kind === 'thought' || (kind === 'action' && this.thoughtNumber === 0);
    const restarts = number === 1 && (kind === 'thought' ? this.thoughtNumber : this.stepNumber) > 0;
    const follows = this.finished && number === 0 && (!this.current || this.current.kind === 'answer');
    if (this.doubt !== undefined || (this.stepped && (isReset(entry) || (leads && (restarts || follows)))))
      this.flush(true);
    this.begin(entry);
    this.stepped = true;
    this.stepNumber = number || this.stepNumber;
    if (kind === 'thought') this.thoughtNumber = number;
    if (kind !== 'observation')
      this.finished = kind === 'answer' || (kind === 'action' && /^finish\b/i.test(entry.lines[0]!));
  }

  private begin(entry: Entry): void {
    this.entries.push(entry);
    this.current = entry;
  }

  /** Writes the episode in hand. A question in doubt then opens the next one, if there is a next one. */
  private flush(goesOn = false): void {
    const next = this.entries.splice(this.doubt ?? this.entries.length);
    if (this.entries.length > 0) this.write(this.entries);
    this.entries = next;
    this.results = {};
    this.current = this.doubt = undefined;
    this.stepNumber = this.thoughtNumber = 0;
    this.stepped = this.finished = this.quoting = false;
    if (next.length > 0 && !goesOn) this.flush();
  }

  private write(entries: Entry[]): void {
    const run = new HashedRun(this.out, NAME);
    const { line } = entries[0]!;
    const { question: asked, rest } = briefOf(entries.filter(isOpening));
    // WebShop's first action only fetches the page that holds the instruction.
    const page = isReset(entries[0]) && entries[1]?.kind === 'observation' ? entryText(entries[1]) : undefined;
    const question = asked ?? /Instruction:\s*(.*)/.exec(page ?? '')?.[1] ?? textOf(this.results.input);
    const trials = this.trial.trial ? run.traceOf(question) : undefined;
    const failed = REFLECTION_NOTE.test(rest) ? this.failures.get(trials ?? '') : undefined;
    const attributes = attributesOf({ ...this.trial, ...this.results });
    run.start(
      line,
      { name: question, agent: 'agent', attributes },
      { ...ROOT, causes: failed && [{ kind: 'retry_of', ...failed }] },
    );
    if (rest) run.add(line, 'message', { output: rest, attributes: { role: 'system', recipient: 'agent' } });

    const reasoning = new Reasoning(run, 'agent');
    play(isReset(entries[0]) ? entries.slice(1) : entries, reasoning);

    const { outcome } = this.trial;
    const verdict = outcome
      ? { name: 'correct', score: Number(outcome === 'CORRECT') }
      : (verdictOf(this.results) ?? judgementIn(entries));
    const { ending } = reasoning;
    const halted = {
      ...failure('halted', 'stopped at the limit of steps or tokens'),
      attributes: { stop_reason: 'halted' },
    };
    if (verdict)
      endJudged(run, entries.at(-1)!.line, verdict, outcome === 'HALTED' ? { ...ending, ...halted } : ending);
    run.close(ending);
    if (trials && verdict?.score === 0 && reasoning.last)
      this.failures.set(trials, { session_id: run.sessionId, step_id: reasoning.last });
    else if (trials) this.failures.delete(trials);
  }
}

/** Thought/Action/Observation text, as the ReAct and Reflexion experiments and LangChain's agents print it. */
export const react: Format<Line> = {
  name: NAME,
  recognises: (line) => CHAIN_START.test(line.text) || /^(thought|action)$/.test(stepEntry(line)?.kind ?? ''),
  reader: ({ out }) => new ReactReader(out),
};
