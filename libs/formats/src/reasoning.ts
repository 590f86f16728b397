import { failure, toolOutcome } from './outcomes.js';
import { causedBy } from './run.js';
import type { Details, HashedRun } from './run.js';
import type { Call } from './turns.js';
import { fieldsOf, jsonIn, textOf } from './values.js';

/** Where in the source something happened, and when, if it says. */
export interface Place {
  line: number;
  when?: Details;
}

const FINISH = /^(finish(_task)?|final[ _]answer)$/i;
const REFUSALS: [RegExp, string][] = [
  [/^Invalid (action|format|or incomplete response)|^.{1,200} is not a valid tool/i, 'malformed_output'],
  [/^Could not find /, 'not_found'],
];

/** Reads `Search[x]`, `search(x)`, `search: x`, and LangChain's JSON block. */
export function callIn(action: string): Call {
  const text = action.trim();
  const block = fieldsOf(jsonIn(text.replace(/^```\w*|```$/g, '')));
  const named = textOf(block.action ?? block.name ?? block.tool);
  if (named) return { name: named, input: textOf(block.action_input ?? block.arguments ?? block.input) };
  const match = /^([\w.-]+) ?(?:\[(.*)\]|\((.*)\)|:\s(.*))$/s.exec(text);
  if (match) return { name: match[1]!, input: match[2] ?? match[3] ?? match[4] };
  const name = /^[\w.-]+/.exec(text)?.[0] ?? 'action';
  return { name, input: text === name ? undefined : text };
}

/** Turns a loop of thoughts, actions and observations into steps, each caused by the one before. */
export class Reasoning {
  /** The latest step. */
  last: string | undefined;
  private answer: string | undefined;
  private thought: string | undefined;
  private acting: { step: string; finishes: boolean; place: Place } | undefined;

  constructor(
    private readonly run: HashedRun,
    private readonly agent: string,
    private readonly task?: string,
  ) {}

  think(place: Place, text: string): void {
    this.thought = this.modelTurn(place, { output: text });
    this.add(place, 'thought', { parent_step_id: this.thought, output: text });
  }

  /** The model wrote something that its program could not parse. */
  stumble(place: Place, text: string): void {
    this.modelTurn(place, { output: text, ...failure('malformed_output', 'the answer could not be parsed') });
  }

  act(place: Place, { name, input }: Call): void {
    const decided = this.thought ?? this.modelTurn(place, { output: `${name}(${input ?? ''})` });
    const step_id = this.run.step('tool');
    this.add(place, 'tool.started', { step_id, name, input, parent_step_id: decided });
    this.acting = { step: step_id, finishes: FINISH.test(name), place };
    if (this.acting.finishes) this.answer = textOf(fieldsOf(jsonIn(input)).answer) ?? input ?? '';
    this.thought = undefined;
    this.last = step_id;
  }

  observe(place: Place, text: string, failed?: boolean): void {
    if (!this.acting) return this.add(place, 'message', { output: text, attributes: { role: 'observation' } });
    const refusal = REFUSALS.find(([pattern]) => pattern.test(text));
    const outcome = refusal ? { output: text, ...failure(refusal[1], text) } : toolOutcome(text, failed);
    if (this.acting.finishes && outcome.status === 'error') this.answer = undefined;
    this.add(place, 'tool.ended', { step_id: this.acting.step, ...outcome });
    this.acting = undefined;
  }

  conclude(place: Place, text: string): void {
    const step = this.thought ?? this.modelTurn(place, { output: text });
    this.add(place, 'message', { parent_step_id: step, output: text, attributes: { role: 'assistant' } });
    this.thought = undefined;
    this.answer = text;
  }

  get ending(): Details {
    return this.answer === undefined ? {} : { output: this.answer, attributes: { stop_reason: 'finished' } };
  }

  get isActing(): boolean {
    return this.acting !== undefined;
  }

  /** The action that finishes a run needs no observation. When it returned is unknown. */
  settle(): void {
    if (!this.acting?.finishes) return;
    this.run.add(this.acting.place.line, 'tool.ended', {
      step_id: this.acting.step,
      timestamp: this.acting.place.when?.timestamp,
    });
    this.acting = undefined;
  }

  private modelTurn(place: Place, details: Details): string {
    this.settle();
    // The agent went on without an answer to its last action.
    if (this.acting) this.add(place, 'tool.ended', { step_id: this.acting.step, status: 'dropped' });
    this.acting = undefined;
    const step_id = this.run.step('llm');
    const causes = causedBy('depends_on', this.last);
    this.add(place, 'llm.ended', { step_id, parent_step_id: this.task, name: 'think', causes, ...details });
    this.thought = undefined;
    return (this.last = step_id);
  }

  private add({ line, when }: Place, type: string, details: Details): void {
    const attributes = { ...when?.attributes, ...details.attributes };
    this.run.add(line, type, { agent: this.agent, ...when, ...details, attributes });
  }
}
