import type { EventDraft } from '#lib/events';
import { PART_LISTS, PART_TYPES, RESULT_KEYS } from './conventions.js';
import { isFields, structured, toText } from './values.js';
import type { Fields } from './values.js';

/** Any further field of a message is kept too: `readEvent` turns it into an attribute. */
export type Message = NonNullable<EventDraft['messages']>[number] & Fields;

const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : [value]);

/** The text of a part that holds nothing else. */
function textOf(part: unknown): string | undefined {
  if (typeof part === 'string') return part;
  if (!isFields(part) || !PART_TYPES.text.has(part.type)) return undefined;
  const text = part.text ?? part.content;
  return typeof text === 'string' && Object.keys(part).length === ('type' in part ? 2 : 1) ? text : undefined;
}

/** Text parts are joined by line breaks. Anything richer, such as an image, stays JSON. */
function contentOf(parts: unknown[]): string {
  const texts = parts.map(textOf);
  return texts.includes(undefined) ? toText(parts) : texts.join('\n');
}

function resultMessage(part: Fields): Message {
  const { type: _type, ...message } = part;
  for (const [field, keys] of Object.entries(RESULT_KEYS)) {
    const key = keys.find((candidate) => message[candidate] != null);
    if (key === undefined || (key !== field && message[field] != null)) continue;
    const value = message[key];
    delete message[key];
    message[field] = toText(value);
  }
  return { ...message, role: 'tool' };
}

/** One message in any dialect. Each tool result in it becomes a message of its own. */
function addMessage(messages: Message[], raw: Fields, defaultRole: string): void {
  const message: Message = { role: toText(raw.role) || defaultRole };
  const before = messages.length;
  const calls: unknown[] = [];
  const others: unknown[] = [];
  for (const key of Object.keys(raw)) {
    const value = raw[key];
    if (value == null || key === 'role') continue;
    if (key === 'tool_calls') for (const call of asList(structured(value))) calls.push(call);
    else if (!PART_LISTS.has(key)) message[key === '__proto__' ? 'field.__proto__' : key] = value;
    else {
      for (const part of asList(value)) {
        if (!isFields(part)) others.push(part);
        else if (PART_TYPES.call.has(part.type) || part.toolUse) calls.push(part);
        else if (PART_TYPES.result.has(part.type)) messages.push(resultMessage(part));
        else if (isFields(part.toolResult) && Object.keys(part).length === 1)
          messages.push(resultMessage(part.toolResult));
        else others.push(part);
      }
    }
  }
  if (others.length > 0) message.content = contentOf(others);
  if (calls.length > 0) message.tool_calls = toText(calls);
  if (messages.length === before || Object.keys(message).length > 1) messages.push(message);
}

export function toMessages(items: unknown[], defaultRole: string): Message[] {
  const messages: Message[] = [];
  for (const item of items) addMessage(messages, isFields(item) ? item : { content: item }, defaultRole);
  return messages;
}

/** A list of messages, structured or as JSON text. Undefined if the value is anything else. */
export function readMessages(value: unknown): Message[] | undefined {
  const list = structured(value);
  if (!Array.isArray(list) || list.length === 0) return undefined;
  return list.every((item) => isFields(item) && typeof item.role === 'string') ? toMessages(list, 'user') : undefined;
}

/** Text, or a list of parts that may have come as JSON text. Other JSON is the speaker's own, and stays exact. */
export function partsOrText(value: unknown): unknown {
  const parts = structured(value);
  const isPart = (part: unknown): boolean =>
    isFields(part) && (textOf(part) !== undefined || 'toolUse' in part || 'toolResult' in part);
  return Array.isArray(parts) && parts.some(isPart) ? parts : value;
}

/** A list of messages, or the Vercel AI SDK's `{system, prompt, messages}`. */
export function readPrompt(value: unknown): Message[] | undefined {
  const prompt = structured(value);
  if (!isFields(prompt)) return Array.isArray(prompt) ? readMessages(prompt) : undefined;
  const { system, prompt: text, messages, ...rest } = prompt;
  if (Object.keys(rest).length > 0 || (text != null && messages != null)) return undefined;
  const history = typeof text === 'string' ? [{ role: 'user', content: text }] : readMessages(messages ?? text);
  if (history === undefined || system == null) return history;
  return [...(readMessages(asList(system)) ?? toMessages([{ content: system }], 'system')), ...history];
}
