import type { AuditEvent } from '#lib/events';
import type { Rules } from './rules.js';
import { BUILT_IN, redactWith } from './secrets.js';

export { PERSONAL_KINDS } from './personal.js';
export type { PersonalKind } from './personal.js';
export { compileRules, InvalidRule, RULE_LIMITS } from './rules.js';
export type { Rules, RuleSettings } from './rules.js';

/** Replaces each secret with `[REDACTED:<kind>]`, and leaves all other text as it is. */
export function redactText(text: string, rules: Rules = BUILT_IN): string {
  return rules.text(text);
}

/** Replaces the secrets in every text field and attribute key, in place. Ids are left alone. */
export function redactEvent(event: AuditEvent, rules: Rules = BUILT_IN): void {
  redactWith(event, rules);
}
