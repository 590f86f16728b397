// The TypeScript client's build copies this file, so it imports nothing but the list.
import list from './patterns.json' with { type: 'json' };

export const marker = (kind: string): string => `[REDACTED:${kind}]`;
export const MARKER = String.raw`\[REDACTED:\w{1,64}\]`;

export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

type Parts = Partial<typeof list.parts>;

function expand(source: string, parts: Parts = {}): string {
  return Object.entries({ ...list.parts, ...parts }).reduce(
    (result, [name, part]) => result.split(`<${name}>`).join(part),
    source,
  );
}

function compile(entry: (typeof list.patterns)[number], parts?: Parts): (text: string) => string {
  const regex = new RegExp(expand(entry.pattern, parts), entry.ignore_case ? 'gi' : 'g');
  const replacement = entry.add_quotes ? `$1$2${marker(entry.kind)}$2` : `$1${marker(entry.kind)}`;
  return (text) => text.replace(regex, replacement);
}

/** The patterns that find a value by its key, with some of their parts exchanged. */
export function keyPatterns(parts: Parts): ((text: string) => string)[] {
  return list.patterns.filter(({ pattern }) => pattern.includes('<name>')).map((entry) => compile(entry, parts));
}

const PATTERNS = list.patterns.map((entry) => compile(entry));

/** Rolls a character into a hash of the last three that ignores case. */
const roll = (hash: number, code: number): number => ((hash << 5) | (code & 31)) & 0x7fff;

/** Each hint with a bit for its pattern, grouped by the hash of its first three characters. */
const HINT_GROUPS: { hint: string; bit: number }[][] = [[]];
const GROUP_BY_HASH = new Uint8Array(0x8000);
list.patterns.forEach(({ hints }, index) => {
  for (const hint of hints) {
    const hash = [0, 1, 2].reduce((sum, at) => roll(sum, hint.charCodeAt(at)), 0);
    GROUP_BY_HASH[hash] ||= HINT_GROUPS.push([]) - 1;
    HINT_GROUPS[GROUP_BY_HASH[hash]!]!.push({ hint, bit: 1 << index });
  }
});

/** One bit for each pattern that has a hint in the text. One such pass is twice as fast as a regex of the hints. */
function hintedPatterns(text: string): number {
  let bits = 0;
  let hash = 0;
  for (let at = 0; at < text.length; at++) {
    hash = roll(hash, text.charCodeAt(at));
    const group = GROUP_BY_HASH[hash]!;
    if (group === 0) continue;
    for (const { hint, bit } of HINT_GROUPS[group]!) {
      let same = 0;
      while (same < hint.length && (text.charCodeAt(at - 2 + same) | 32) === (hint.charCodeAt(same) | 32)) same++;
      if (same === hint.length) bits |= bit;
    }
  }
  return bits;
}

/** Applies the built-in patterns. */
export function redactSecrets(text: string): string {
  const bits = hintedPatterns(text);
  return bits === 0 ? text : PATTERNS.reduce((result, apply, at) => (bits & (1 << at) ? apply(result) : result), text);
}

const SECRET_ATTRIBUTE = new RegExp(expand(list.secret_attribute), 'i');
const NO_SECRET = new RegExp(`^(?:|true|false|null|${MARKER})$`);

export interface Redactor {
  text(text: string): string;
  isSecretKey(key: string): boolean;
}

export const BUILT_IN: Redactor = { text: redactSecrets, isSecretKey: (key) => SECRET_ATTRIBUTE.test(key) };

const EVENT_TEXT = [
  'agent',
  'name',
  'error_type',
  'error_message',
  'input',
  'output',
  'provider',
  'model_requested',
  'model_served',
] as const;
const MESSAGE_TEXT = ['role', 'content', 'name', 'tool_calls'] as const;

type Texts<Fields extends readonly string[]> = { [Field in Fields[number]]?: string | null };
export interface Redactable extends Texts<typeof EVENT_TEXT> {
  messages?: Texts<typeof MESSAGE_TEXT>[] | null;
  attributes?: Record<string, string>;
}

function redactFields<Fields extends readonly string[]>(record: Texts<Fields>, fields: Fields, by: Redactor): void {
  for (const field of fields as readonly Fields[number][]) {
    const text = record[field];
    if (text) record[field] = by.text(text);
  }
}

/** Reserved attributes that hold ids, which a project's rules could otherwise cut from the steps that they name. */
const ID_ATTRIBUTES = new Set(['tool_call_id', 'queue_before', 'queue_after']);

function redactAttributes(attributes: Record<string, string>, by: Redactor): void {
  const renamed: [key: string, safeKey: string][] = [];
  for (const key of Object.keys(attributes)) {
    const value = (ID_ATTRIBUTES.has(key) ? BUILT_IN : by).text(attributes[key]!);
    const safeKey = by.text(key);
    const isSecret = by.isSecretKey(key) && !NO_SECRET.test(value);
    attributes[key] = isSecret ? marker('secret') : value;
    if (safeKey !== key) renamed.push([key, safeKey]);
  }
  // Sorted, so that a resent event gets the same numbers whatever the order of its keys.
  renamed.sort(([a], [b]) => (a < b ? -1 : 1));
  const copies = new Map<string, number>();
  for (const [key, safeKey] of renamed) {
    let copy = copies.get(safeKey) ?? 1;
    let free = safeKey;
    while (Object.hasOwn(attributes, free)) free = `${safeKey} (${++copy})`;
    copies.set(safeKey, copy);
    attributes[free] = attributes[key]!;
    delete attributes[key];
  }
}

/** Redacts every text field in place, and no id. */
export function redactWith(event: Redactable, by: Redactor): void {
  redactFields(event, EVENT_TEXT, by);
  for (const message of event.messages ?? []) redactFields(message, MESSAGE_TEXT, by);
  if (event.attributes) redactAttributes(event.attributes, by);
}
