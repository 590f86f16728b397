/**
 * How events cross from the agent's thread to the sender's, in chunks of shared memory. A record is 8-byte words:
 * its number of values, its number of characters, its time, a tag and length for each value, and then all of the values
 * as one UTF-16 text. Writing one costs a single copy, and leaves redaction and JSON to the other thread.
 */
import { inspect } from 'node:util';
import type { Context, Fields, Message } from './fields.js';

const NUMBERS = [
  'input_tokens',
  'output_tokens',
  'cache_read_tokens',
  'cache_write_tokens',
  'reasoning_tokens',
  'cost_usd',
];
const FIELDS = [
  'event_type',
  'session_id',
  'context_trace_id',
  'agent',
  'step_id',
  'parent_step_id',
  'name',
  'input',
  'output',
  'status',
  'error_type',
  'error_message',
  'provider',
  'model_requested',
  'model_served',
  'causes',
  ...NUMBERS,
];
const MESSAGE_FIELDS = ['role', 'content', 'name', 'tool_calls', 'tool_call_id'] as const;

// A value's tag is its place in FIELDS, or one of these.
const [TYPE, SESSION, TRACE, AGENT, STEP, PARENT] = [0, 1, 2, 3, 4, 5];
const FIRST_NUMBER = FIELDS.length - NUMBERS.length;
const ROLE = FIELDS.length;
const KEY = ROLE + MESSAGE_FIELDS.length;
const VALUE = KEY + 1;
const TAGS = 32;
const TAG_OF = new Map(FIELDS.map((field, tag) => [field, tag]));

const HEAD_WORDS = 3;
const wordsFor = (values: number, characters: number): number => HEAD_WORDS + values + Math.ceil(characters / 4);

/** Records of these types are for the sender itself. `name` holds the secret, or the number of events. */
export const SECRET_RECORD = '\0secret';
export const DROPPED_RECORD = '\0dropped';

function toText(value: unknown): string {
  if (typeof value !== 'object') return String(value);
  if (!(value instanceof Error || value instanceof Map || value instanceof Set)) {
    try {
      return JSON.stringify(value) ?? '';
    } catch {
      // It holds a cycle or a bigint.
    }
  }
  return inspect(value, { depth: 8, maxArrayLength: null, maxStringLength: null, breakLength: Infinity });
}

/** An event's values as they are now, so that the agent is free to change them afterwards. */
export class Snapshot {
  readonly values: number[] = [];
  text = '';

  constructor(type: string, where: Context, stepId: string | null, fields: Fields | undefined) {
    this.add(TYPE, type);
    this.add(SESSION, where.session_id);
    if (where.context_trace_id !== where.session_id) this.add(TRACE, where.context_trace_id);
    this.add(AGENT, where.agent);
    this.add(STEP, stepId);
    if (fields?.parent_step_id === undefined) this.add(PARENT, where.step_id);
    for (const key in fields) {
      const value = fields[key as keyof Fields];
      const tag = TAG_OF.get(key);
      if (tag !== undefined) this.add(tag, value);
      else if (key === 'messages' && Array.isArray(value)) for (const message of value) this.addMessage(message);
      else if (key !== 'attributes') this.addAttribute(key, value);
      else for (const name in fields.attributes) this.addAttribute(name, fields.attributes[name]);
    }
  }

  get words(): number {
    return wordsFor(this.values.length, this.text.length);
  }

  private add(tag: number, value: unknown): void {
    if (value == null) return;
    const text = typeof value === 'string' ? value : toText(value);
    this.values.push(text.length * TAGS + tag);
    this.text += text;
  }

  private addMessage(message: Message): void {
    this.add(ROLE, message.role ?? 'unknown');
    this.add(ROLE + 1, message.content);
    this.add(ROLE + 2, message.name);
    this.add(ROLE + 3, message.tool_calls);
    this.add(ROLE + 4, message.tool_call_id);
  }

  private addAttribute(key: string, value: unknown): void {
    if (value == null) return;
    this.add(KEY, key);
    this.add(VALUE, value);
  }
}

/** An event as JSON will carry it. */
export interface WireEvent {
  [field: string]: unknown;
  event_type: string;
  session_id: string;
  name?: string;
  messages?: Record<string, string>[];
  attributes?: Record<string, string>;
}

/** Places in a chunk's first word: how many words are written, and whether the reader has finished with it. */
const [END, RELEASED] = [0, 1];

/** One thread writes a chunk while the other reads it, each through an instance of its own. */
export class Chunk {
  private readonly state: Int32Array;
  private readonly words: Float64Array;
  private readonly bytes: Buffer;
  private position = 1;

  constructor(readonly memory: SharedArrayBuffer) {
    this.state = new Int32Array(memory, 0, 2);
    this.words = new Float64Array(memory);
    this.bytes = Buffer.from(memory);
  }

  fits(words: number): boolean {
    return this.position + words <= this.words.length;
  }

  write({ values, text }: Snapshot, time: number): void {
    const { words } = this;
    let at = this.position;
    words[at++] = values.length;
    words[at++] = text.length;
    words[at++] = time;
    for (let index = 0; index < values.length; index++) words[at++] = values[index]!;
    this.bytes.write(text, at * 8, text.length * 2, 'utf16le');
    this.position += wordsFor(values.length, text.length);
    Atomics.store(this.state, END, this.position);
  }

  /** The records written since the last call, each with its `performance.now()`. */
  *read(): Generator<[WireEvent, number]> {
    const end = Atomics.load(this.state, END);
    while (this.position < end) {
      const at = this.position;
      const [count, characters] = [this.words[at]!, this.words[at + 1]!];
      const textAt = at + HEAD_WORDS + count;
      const text = this.bytes.toString('utf16le', textAt * 8, textAt * 8 + characters * 2);
      this.position += wordsFor(count, characters);
      yield [decode(this.words.subarray(at + HEAD_WORDS, textAt), text), this.words[at + 2]!];
    }
  }

  release(): void {
    Atomics.store(this.state, RELEASED, 1);
  }

  get isReleased(): boolean {
    return Atomics.load(this.state, RELEASED) === 1;
  }

  reset(): void {
    this.position = 1;
    this.state.fill(0);
  }
}

/** Causes that are not JSON go on as text, for the server to refuse. */
function readCauses(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function decode(values: Float64Array, text: string): WireEvent {
  const event = {} as WireEvent;
  let offset = 0;
  let key = '';
  for (const word of values) {
    const tag = word % TAGS;
    const value = text.slice(offset, (offset += (word - tag) / TAGS));
    if (tag < FIRST_NUMBER) event[FIELDS[tag]!] = FIELDS[tag] === 'causes' ? readCauses(value) : value;
    else if (tag < ROLE) event[FIELDS[tag]!] = Number(value);
    else if (tag === ROLE) (event.messages ??= []).push({ role: value });
    else if (tag < KEY) event.messages!.at(-1)![MESSAGE_FIELDS[tag - ROLE]!] = value;
    else if (tag === KEY) key = value;
    else (event.attributes ??= Object.create(null) as Record<string, string>)[key] = value;
  }
  event.context_trace_id ??= event.session_id;
  return event;
}
