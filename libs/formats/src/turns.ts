import { parseTime } from '#lib/events';
import type { Micros } from '#lib/events';
import type { Details } from './run.js';
import { attributesOf, fieldsOf, isFields, listOf, numberOf, textOf } from './values.js';
import type { Fields } from './values.js';

export interface Call {
  id?: string | undefined;
  name: string;
  input?: string | undefined;
}

export interface Result {
  id?: string | undefined;
  name?: string | undefined;
  output?: string | undefined;
  failed?: boolean | undefined;
}

/** One entry of a chat, whichever library wrote it. */
export interface Turn {
  line: number;
  speaker: string;
  calls: Call[];
  results: Result[];
  role?: string | undefined;
  /** The speaker's own name, if the entry has one. */
  name?: string | undefined;
  recipient?: string | undefined;
  text?: string | undefined;
  reasoning?: string | undefined;
  /** Whether a model wrote it, if the source says. */
  byModel?: boolean | undefined;
  /** The type of its event, if it is no plain message. */
  eventType?: string | undefined;
  usage?: Details;
  time?: Micros | undefined;
  attributes?: Record<string, string>;
}

export const ROLES = ['system', 'developer', 'user', 'human', 'assistant', 'model', 'ai', 'tool', 'function'];

const CALL_PARTS = ['tool_use', 'function_call'];
const RESULT_PARTS = ['tool_result', 'function_call_output'];
const NOT_BY_MODEL =
  /^(ToolCall(Execution|ResultMessage|Summary)|Thought|Handoff|Stop|Memory|CodeExecution|SelectSpeaker|UserInput)/;
const EVENT_TYPES = new Map([
  ['HandoffMessage', 'handoff'],
  ['ThoughtEvent', 'thought'],
]);
const READ_KEYS = [
  'role',
  'name',
  'source',
  'content',
  'tool_calls',
  'function_call',
  'tool_responses',
  'tool_call_id',
];
const USAGE_KEYS = ['usage', 'models_usage', 'model', 'reasoning_content'];

/** An OpenAI or Anthropic message, an item of OpenAI's Responses API, or a message of AutoGen 0.4 and later. */
export function isMessage(value: unknown): value is Fields {
  if (!isFields(value)) return false;
  if (typeof value.role === 'string') return ['content', 'tool_calls', 'function_call'].some((key) => key in value);
  if (typeof value.source === 'string') return 'content' in value;
  return [...CALL_PARTS, ...RESULT_PARTS, 'reasoning'].includes(value.type as string);
}

/** Usage as OpenAI's two APIs, Anthropic's and AutoGen report it. */
export function usageOf(value: unknown): Details {
  const usage = fieldsOf(value);
  const input = numberOf(usage.prompt_tokens ?? usage.input_tokens);
  const read = numberOf(usage.cache_read_input_tokens);
  const written = numberOf(usage.cache_creation_input_tokens);
  // Anthropic alone leaves cached tokens out of the input.
  const cachedApart = usage.prompt_tokens == null ? (read ?? 0) + (written ?? 0) : 0;
  return {
    input_tokens: input === undefined ? undefined : input + cachedApart,
    output_tokens: numberOf(usage.completion_tokens ?? usage.output_tokens),
    cache_read_tokens:
      read ?? numberOf(fieldsOf(usage.prompt_tokens_details ?? usage.input_tokens_details).cached_tokens),
    cache_write_tokens: written,
    reasoning_tokens: numberOf(
      fieldsOf(usage.completion_tokens_details ?? usage.output_tokens_details).reasoning_tokens,
    ),
  };
}

const isToolRole = (role: string | undefined): boolean => role === 'tool' || role === 'function';

function callOf(value: unknown): Call {
  const call = fieldsOf(value);
  const target = isFields(call.function) ? call.function : call;
  const input = textOf(target.arguments ?? target.input ?? target.args);
  return { id: textOf(call.call_id ?? call.id), name: textOf(target.name) ?? 'function', input };
}

function resultOf(result: Fields): Result {
  return {
    id: textOf(result.tool_call_id ?? result.tool_use_id ?? result.call_id),
    name: textOf(result.name),
    output: contentText(result.content ?? result.output),
    failed: result.is_error === true || result.status === 'error' || undefined,
  };
}

/** Text parts as they are, and any other part as JSON. */
function contentText(content: unknown): string | undefined {
  if (!Array.isArray(content) || !content.some((part) => typeof fieldsOf(part).text === 'string'))
    return textOf(content);
  return content.map((part) => textOf(fieldsOf(part).text ?? part)).join('\n');
}

function partKind(part: unknown): 'call' | 'result' | 'thinking' | 'text' {
  const { type, call_id, arguments: input } = fieldsOf(part);
  if (CALL_PARTS.includes(type as string) || input !== undefined) return 'call';
  if (RESULT_PARTS.includes(type as string) || call_id !== undefined) return 'result';
  return type === 'thinking' || type === 'reasoning' ? 'thinking' : 'text';
}

export function turnOf(message: Fields, line: number): Turn {
  const stated = textOf(message.role)?.trim();
  const role = ROLES.find((known) => known === stated?.toLowerCase()) ?? stated;
  const type = textOf(message.type) ?? '';
  const isItem = role === undefined && message.source === undefined;
  const isResult = isToolRole(role);
  const parts = isItem ? [message] : isResult ? [] : listOf(message.content);
  const partsOf = (kind: string): unknown[] => parts.filter((part) => partKind(part) === kind);
  const calls = [
    ...listOf(message.tool_calls),
    ...(message.function_call ? [message.function_call] : []),
    ...partsOf('call'),
  ];
  const results = [...listOf(message.tool_responses), ...partsOf('result')].map(fieldsOf);
  if (isResult && results.length === 0) results.push(message);
  const content = parts.length === 0 ? message.content : partsOf('text').length > 0 ? partsOf('text') : undefined;
  const thinking = partsOf('thinking').map((part) => contentText(fieldsOf(part).thinking ?? fieldsOf(part).summary));
  const name = isItem ? undefined : textOf(message.name ?? message.source);
  const impliedRole = isItem ? (results.length > 0 ? 'tool' : 'assistant') : role;
  const usage = message.usage ?? message.models_usage;
  return {
    line,
    role: impliedRole,
    name,
    speaker: name ?? impliedRole ?? 'unknown',
    recipient: textOf(message.target),
    text: contentText(content),
    reasoning: textOf(message.reasoning_content) || thinking.join('\n') || undefined,
    // A summary lists the calls again that it sums up.
    calls: type === 'ToolCallSummaryMessage' ? [] : calls.map(callOf),
    results: results.map(resultOf),
    byModel: NOT_BY_MODEL.test(type) ? false : message.models_usage ? true : undefined,
    eventType: EVENT_TYPES.get(type),
    usage: { ...usageOf(usage), model_served: textOf(message.model) },
    time: parseTime(textOf(message.created_at ?? message.timestamp) ?? '') ?? undefined,
    attributes: isItem ? {} : attributesOf(message, [...READ_KEYS, ...USAGE_KEYS]),
  };
}

export function callsText(calls: Call[]): string | undefined {
  const listed = calls.map(({ id, name, input }) => ({ id, type: 'function', function: { name, arguments: input } }));
  return calls.length === 0 ? undefined : JSON.stringify(listed);
}

/** What was said, or else what was asked of tools, or else what they answered. */
export function saidIn({ text, calls, results }: Turn): string | undefined {
  // A call's id differs from run to run, and would hide a repeat.
  const asked = calls.map(({ name, input }) => `${name}(${input ?? ''})`);
  return text || [...asked, ...results.map(({ output }) => output ?? '')].join('\n') || text;
}

/** The turn as a part of a prompt. */
export function promptMessages(turn: Turn): NonNullable<Details['messages']> {
  const results = turn.results.map(({ id, name, output }) => ({
    role: 'tool',
    name,
    content: output,
    tool_call_id: id,
  }));
  if (results.length > 0 && (turn.text === undefined || isToolRole(turn.role))) return results;
  return [
    ...results,
    { role: turn.role ?? 'user', name: turn.name, content: turn.text, tool_calls: callsText(turn.calls) },
  ];
}
