import type { EventDraft } from '#lib/events';
import { CHOICE_EVENT, MESSAGE_EVENTS } from './conventions.js';
import { partsOrText, readMessages, readPrompt, toMessages } from './messages.js';
import type { Message } from './messages.js';
import type { Reading } from './reading.js';
import { isFields, structured, toText } from './values.js';
import type { Fields } from './values.js';

export type Content = Pick<EventDraft, 'messages' | 'input' | 'output'>;

/** The messages that came as events, one each. */
export class Transcript {
  readonly prompt: Message[] = [];
  readonly answer: Message[] = [];

  /** False if the event is of another kind. */
  add(name: string, fields: Fields, reading: Reading): boolean {
    const role = MESSAGE_EVENTS.get(name);
    if (role === undefined && name !== CHOICE_EVENT) return false;
    const own: Fields = Object.create(null);
    for (const [key, value] of Object.entries(fields)) {
      if (key.startsWith('gen_ai.') && key !== 'gen_ai.event.content') reading.add(key, value);
      else own[key] = value;
    }
    if (role === undefined) this.addChoice(own, reading);
    else {
      const { id, content, ...rest } = own;
      const ids = id == null ? {} : { [role === 'tool' ? 'tool_call_id' : 'id']: id };
      for (const message of toMessages([{ ...ids, ...rest, content: partsOrText(content) }], role)) {
        this.prompt.push(message);
      }
    }
    return true;
  }

  private addChoice({ message, index: _index, finish_reason, ...rest }: Fields, reading: Reading): void {
    const parsed = structured(message);
    const isMessage = isFields(parsed) && (parsed === message || 'role' in parsed);
    const fields = isMessage ? parsed : { content: partsOrText(message) };
    for (const item of toMessages([{ finish_reason, ...fields }], 'assistant')) this.answer.push(item);
    for (const [key, value] of Object.entries(rest)) reading.keep(`${CHOICE_EVENT}.${key}`, value);
  }
}

const SHORTEST_REFERENCE = 24;

/** Where the JSON string that opens at `start` ends, or -1. A regular expression would overflow on a long one. */
function stringEnd(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let slashes = 0;
    while (text[end - 1 - slashes] === '\\') slashes++;
    if (slashes % 2 === 0) return end + 1;
  }
  return -1;
}

function unquote(literal: string): string {
  if (!literal.includes('\\')) return literal.slice(1, -1);
  try {
    return JSON.parse(literal) as string;
  } catch {
    return '';
  }
}

/** A raw request or response, with a reference in place of each JSON string that the event holds elsewhere. */
function withReferences(raw: string, references: Map<string | null | undefined, string>): string {
  let result = '';
  let copied = 0;
  for (let start = raw.indexOf('"'); start >= 0;) {
    const end = stringEnd(raw, start);
    if (end < 0) break;
    const reference = end - start > SHORTEST_REFERENCE && references.get(unquote(raw.slice(start, end)));
    if (reference) {
      result += `${raw.slice(copied, start)}"[see ${reference}]"`;
      copied = end;
    }
    start = raw.indexOf('"', end);
  }
  return result + raw.slice(copied);
}

/** What the sender gave besides the messages, such as the raw request, without a second copy of their text. */
function takeRaw(
  reading: Reading,
  meaning: 'input' | 'output',
  messages: Message[],
): { key: string; text: string } | null | undefined {
  return reading.take(meaning, (value, key) => {
    const raw = toText(value);
    const place = (index: number): string => (meaning === 'input' ? `messages.${index}` : 'output');
    const references = new Map(messages.map(({ content }, index) => [content, place(index)]));
    return references.has(raw) ? null : { key, text: withReferences(raw, references) };
  });
}

const nonEmpty = (value: unknown): string | undefined => toText(value) || undefined;

function takeText(reading: Reading, meaning: 'input' | 'output'): string | undefined {
  return reading.take(meaning, nonEmpty) ?? reading.take(meaning, toText);
}

/** The first source that has messages. The others are kept as attributes, unless they say the same. */
function choose(reading: Reading, side: 'prompt' | 'answer', told: Message[]): Message[] {
  const role = side === 'prompt' ? 'unknown' : 'assistant';
  let chosen = reading.take(side, side === 'prompt' ? readPrompt : readMessages) ?? [];
  for (const other of [toMessages(reading.spread(side), role), told]) {
    if (chosen.length === 0) chosen = other;
    else if (other.length > 0 && toText(other) !== toText(chosen)) reading.keep(`otel.other_${side}`, other);
  }
  return chosen;
}

function readInput(reading: Reading, told: Message[]): Content {
  const history = choose(reading, 'prompt', told);
  const instructions = reading.take('instructions', (value) => toMessages([{ content: partsOrText(value) }], 'system'));
  const isRepeated = instructions?.length === 1 && toText(instructions[0]) === toText(history[0]);
  const messages = instructions && !isRepeated ? [...instructions, ...history] : history;
  if (history.length === 0) {
    const input = takeText(reading, 'input') ?? reading.take('prompt', toText);
    return { messages: instructions, input };
  }
  const raw = takeRaw(reading, 'input', messages);
  // A model call's input is its messages. Any other span may have more, such as a graph's state.
  if (reading.role !== 'llm') return { messages, input: raw?.text };
  if (raw) reading.keep(raw.key, raw.text);
  return { messages };
}

/** One plain answer is its text. Tool calls, or several choices, are a JSON list of messages. */
function readOutput(reading: Reading, told: Message[]): string | undefined {
  const answers = choose(reading, 'answer', told);
  const [first] = answers;
  if (first === undefined) return takeText(reading, 'output') ?? reading.take('answer', toText);
  const reason = reading.take('finish_reason', finishReason) ?? answers.at(-1)!.finish_reason;
  if (reason) reading.keep('finish_reason', reason);
  const raw = takeRaw(reading, 'output', answers);
  if (raw) reading.keep(raw.key, raw.text);
  if (answers.length > 1 || first.tool_calls != null || !['assistant', 'model', 'tool'].includes(first.role)) {
    return toText(answers.map((answer) => ({ ...answer, tool_calls: structured(answer.tool_calls) })));
  }
  for (const key of Object.keys(first)) {
    if (key === 'role' || key === 'content' || (key === 'finish_reason' && first[key] === reason)) continue;
    reading.keep(`output.${key}`, first[key]);
  }
  return first.content ?? undefined;
}

export function finishReason(value: unknown): string | undefined {
  const reasons = structured(value);
  return nonEmpty(Array.isArray(reasons) && reasons.length === 1 ? reasons[0] : value);
}

export function readContent(reading: Reading, transcript: Transcript): Content {
  const content = readInput(reading, transcript.prompt);
  content.output = readOutput(reading, transcript.answer);
  return content;
}

/** Some senders give a tool's arguments as a message. */
export function readToolContent(reading: Reading, transcript: Transcript): Content {
  const content = readContent(reading, transcript);
  if (content.input !== undefined || content.messages?.length !== 1) return content;
  const { role, content: input, tool_call_id: id, ...rest } = content.messages[0]!;
  if (role !== 'tool' || Object.keys(rest).length > 0) return content;
  if (id != null) reading.add('gen_ai.tool.call.id', id);
  return { input, output: content.output };
}
