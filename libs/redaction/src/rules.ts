import { RE2JS, RE2JSException } from 're2js';
import { PERSONAL_DATA, PERSONAL_KINDS, wordStart } from './personal.js';
import type { PersonalKind } from './personal.js';
import { BUILT_IN, escapeRegExp, keyPatterns, redactSecrets } from './secrets.js';
import type { Redactor } from './secrets.js';
import { replaceFound } from './spans.js';
import type { Finder } from './spans.js';

/** What a project adds to the built-in patterns. */
export interface RuleSettings {
  patterns: { kind: string; pattern: string }[];
  keys: string[];
  personal_data: PersonalKind[];
}

export type Rules = Redactor;

/** A rule that cannot be used. The message says which and why. */
export class InvalidRule extends Error {}

export const RULE_LIMITS = { patterns: 50, patternLength: 1000, programSize: 2000, keys: 100, keyLength: 100 } as const;

/** A replacement can open the way for another rule, so changed text is gone over again. */
const MAX_ROUNDS = 4;

function patternFinder({ kind, pattern }: RuleSettings['patterns'][number], index: number): Finder {
  const refuse = (reason: string): never => {
    throw new InvalidRule(`patterns[${index}]: ${reason}`);
  };
  if (!/^[a-z][a-z\d_]{0,63}$/.test(kind)) refuse('a kind is up to 64 of a-z, 0-9 and _, and starts with a letter');
  if (pattern.length > RULE_LIMITS.patternLength) refuse(`longer than ${RULE_LIMITS.patternLength} characters`);
  let regex: RE2JS;
  try {
    regex = RE2JS.compile(pattern);
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    return refuse(`${error.message} (the syntax is RE2's, which has no lookaround or backreferences)`);
  }
  if (regex.programSize() > RULE_LIMITS.programSize) refuse('too complex; use smaller repeat counts');
  if (regex.test('')) refuse('it matches empty text');
  return function* (text) {
    // Testing needs no positions, and is much the faster.
    if (!regex.test(text)) return;
    const matcher = regex.matcher(text);
    while (matcher.find()) yield [matcher.start(), matcher.end()];
  };
}

function checkKey(key: string, index: number): string {
  if (key.trim() === '' || key.length > RULE_LIMITS.keyLength || /["'\\<>\p{Cc}]/u.test(key)) {
    throw new InvalidRule(
      `keys[${index}]: a key is 1 to ${RULE_LIMITS.keyLength} characters, without quotes, backslashes, < or >`,
    );
  }
  return escapeRegExp(key);
}

/** Throws `InvalidRule`. The result applies the built-in patterns too. */
export function compileRules({ patterns = [], keys = [], personal_data = [] }: Partial<RuleSettings>): Rules {
  if (patterns.length > RULE_LIMITS.patterns) throw new InvalidRule(`more than ${RULE_LIMITS.patterns} patterns`);
  if (keys.length > RULE_LIMITS.keys) throw new InvalidRule(`more than ${RULE_LIMITS.keys} keys`);
  if (personal_data.some((kind) => !PERSONAL_KINDS.includes(kind))) {
    throw new InvalidRule(`personal_data takes only ${PERSONAL_KINDS.join(', ')}`);
  }
  if (patterns.length + keys.length + personal_data.length === 0) return BUILT_IN;

  const name = `${wordStart('A-Za-z0-9')}(?<!REDACTED:)(?:${keys.map(checkKey).join('|') || '(?!)'})`;
  const secretKey = new RegExp(`${name}$`, 'i');
  // The project has said that these keys are secret, so their values need not look it.
  const anyValue = { name, other_token: '(?!)', not_a_word: '', number: String.raw`-?\d{1,64}(?:\.\d{1,64})?` };
  const finders = [
    ...patterns.map((rule, index) => [rule.kind, patternFinder(rule, index)] as const),
    ...PERSONAL_KINDS.filter((kind) => personal_data.includes(kind)).map(
      (kind) => [kind, PERSONAL_DATA[kind]] as const,
    ),
  ];
  // Built-in patterns go first: a rule that took a bite out of a key would hide the rest of it from them.
  const steps = [
    redactSecrets,
    ...(keys.length > 0 ? keyPatterns(anyValue) : []),
    ...finders.map(
      ([kind, find]) =>
        (text: string) =>
          replaceFound(text, kind, find),
    ),
  ];
  return {
    isSecretKey: (key) => BUILT_IN.isSecretKey(key) || secretKey.test(key),
    text(text) {
      let result = text;
      for (let round = 0, before = ''; round < MAX_ROUNDS && result !== before; round++) {
        before = result;
        result = steps.reduce((partial, step) => step(partial), result);
      }
      return result;
    },
  };
}
