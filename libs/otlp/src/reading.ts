import { KEYS, PARAMETER, ROLES, SPREAD_LISTS, WRAPPERS } from './conventions.js';
import type { Meaning, Role } from './conventions.js';
import { SpreadList } from './spread-list.js';
import { keep, toText } from './values.js';

type Side = (typeof SPREAD_LISTS)[keyof typeof SPREAD_LISTS];

type Rule =
  | { is: 'meaning'; meaning: Meaning; rank: number }
  | { is: 'role'; roles: Map<string, Role>; rank: number }
  | { is: 'spread'; list: string; side: Side; path: (string | number)[] }
  | { is: 'other'; key: string };

interface Offer {
  key: string;
  rank: number;
  value: unknown;
}

const RULES = new Map<string, Rule>();
for (const [meaning, keys] of Object.entries(KEYS)) {
  keys.forEach((key, rank) => RULES.set(key, { is: 'meaning', meaning: meaning as Meaning, rank }));
}
Object.entries(ROLES).forEach(([key, byRole], rank) => {
  const pairs = Object.entries(byRole).flatMap(([role, values]) =>
    values.map((value) => [value, role as Role] as const),
  );
  RULES.set(key, { is: 'role', roles: new Map(pairs), rank });
});

const SPREAD_KEY = /^(\w+\.\w+)\.(\d{1,9}(?:\.\w+){1,12})$/;
const MAX_RULES = 10_000;
const MAX_REMEMBERED_KEY = 200;

function newRule(key: string): Rule {
  const [, list = '', path = ''] = SPREAD_KEY.exec(key) ?? [];
  if (!Object.hasOwn(SPREAD_LISTS, list)) return { is: 'other', key: key.replace(PARAMETER, 'param.') };
  const steps = path.split('.').filter((step, index, all) => !WRAPPERS.has(step) || index === all.length - 1);
  const side = SPREAD_LISTS[list as keyof typeof SPREAD_LISTS];
  return { is: 'spread', list, side, path: steps.map((step) => (/^\d{1,9}$/.test(step) ? Number(step) : step)) };
}

/** Senders use the same few keys over and over, so each is worked out once. */
function ruleFor(key: string): Rule {
  let rule = RULES.get(key);
  if (rule === undefined) {
    rule = newRule(key);
    if (RULES.size < MAX_RULES && key.length <= MAX_REMEMBERED_KEY) RULES.set(key, rule);
  }
  return rule;
}

/** The attributes of one span or log record, sorted by meaning. Whatever is not taken stays an attribute. */
export class Reading {
  role: Role | undefined;
  private roleRank = Infinity;
  private readonly attributes: Record<string, string> = Object.create(null);
  private readonly offers = new Map<Meaning, Offer[]>();
  private readonly lists: Partial<Record<Side, SpreadList>> = {};

  readonly add = (key: string, value: unknown): void => {
    const rule = ruleFor(key);
    if (rule.is === 'meaning') {
      const offer = { key, rank: rule.rank, value };
      const others = this.offers.get(rule.meaning);
      if (others) others.push(offer);
      else this.offers.set(rule.meaning, [offer]);
      return;
    }
    if (rule.is === 'spread') {
      const list = (this.lists[rule.side] ??= new SpreadList(rule.list));
      if (list.prefix === rule.list && list.set(rule.path, value)) return;
    }
    if (rule.is === 'role' && rule.rank < this.roleRank) {
      const role = rule.roles.get(toText(value).toLowerCase());
      if (role) [this.role, this.roleRank] = [role, rule.rank];
    }
    this.keep(rule.is === 'other' ? rule.key : key, value);
  };

  keep(key: string, value: unknown): void {
    keep(this.attributes, key, toText(value));
  }

  has(meaning: Meaning): boolean {
    return this.offers.has(meaning);
  }

  /** The best value that `read` accepts. It stays an attribute too. */
  peek<T>(meaning: Meaning, read: (value: unknown) => T | undefined): T | undefined {
    for (const offer of this.ranked(meaning) ?? []) {
      const result = read(offer.value);
      if (result !== undefined) return result;
    }
    return undefined;
  }

  /** The best value that `read` accepts. It ceases to be an attribute, and so do its copies under other keys. */
  take<T>(meaning: Meaning, read: (value: unknown, key: string) => T | undefined): T | undefined {
    const offers = this.ranked(meaning);
    if (offers === undefined) return undefined;
    for (const { key, value } of offers) {
      const result = read(value, key);
      if (result === undefined) continue;
      const others = offers.length === 1 ? [] : offers.filter((offer) => offer.value !== value);
      if (others.length > 0) this.offers.set(meaning, others);
      else this.offers.delete(meaning);
      return result;
    }
    return undefined;
  }

  /** The items of a list that was spread over attributes. The caller must use them all. */
  spread(side: Side): unknown[] {
    return this.lists[side]?.items() ?? [];
  }

  /** Ends the reading, and gives all that was not taken. */
  rest(): Record<string, string> {
    for (const offers of this.offers.values()) for (const { key, value } of offers) this.keep(key, value);
    return this.attributes;
  }

  private ranked(meaning: Meaning): Offer[] | undefined {
    const offers = this.offers.get(meaning);
    return offers && offers.length > 1 ? offers.sort((a, b) => a.rank - b.rank) : offers;
  }
}
